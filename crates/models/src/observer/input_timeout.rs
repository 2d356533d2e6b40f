//! Detects that the message which carries a known input has stopped.

use hardloop_core::signal::StateVisitor;

pub struct InputTimeout {
    /// The input that changes with each frame.
    input: usize,
    timeout: u64,
    count: f64,
    sample_age: u64,
}

impl InputTimeout {
    pub fn new(input: usize, timeout: u64) -> Self {
        Self {
            input,
            timeout,
            count: 0.0,
            sample_age: 0,
        }
    }

    pub fn reset(&mut self) {
        (self.count, self.sample_age) = (0.0, 0);
    }

    pub fn receive(&mut self, inputs: &[f64]) {
        let count = inputs[self.input];
        let is_new = std::mem::replace(&mut self.count, count) != count;
        self.sample_age = if is_new { 0 } else { self.sample_age + 1 };
    }

    pub fn is_silent(&self) -> bool {
        self.sample_age > self.timeout
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.count);
        state.word(&mut self.sample_age);
    }
}
