//! A known input that comes from a bus, and so can stop coming.

use hardloop_core::signal::StateVisitor;

pub struct Feed {
    /// The input that changes with each frame.
    input: usize,
    timeout: u64,
    count: f64,
    silence: u64,
}

impl Feed {
    pub fn new(input: usize, timeout: u64) -> Self {
        Self {
            input,
            timeout,
            count: 0.0,
            silence: 0,
        }
    }

    pub fn reset(&mut self) {
        (self.count, self.silence) = (0.0, 0);
    }

    pub fn receive(&mut self, inputs: &[f64]) {
        let count = inputs[self.input];
        let is_new = std::mem::replace(&mut self.count, count) != count;
        self.silence = if is_new { 0 } else { self.silence + 1 };
    }

    pub fn is_silent(&self) -> bool {
        self.silence > self.timeout
    }

    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.number(&mut self.count);
        state.word(&mut self.silence);
    }
}
