//! The queue by which a device's values enter the loop.

use rtrb::{Consumer, Producer, RingBuffer};

/// This bounds the work of a step, too.
const QUEUED_ROWS: usize = 16;

/// A queue for whole rows of values, which are `safe` until the first row and after the last.
pub(super) fn input_queue(safe: &[f64]) -> (InputSender, InputReceiver) {
    let (producer, consumer) = RingBuffer::new(QUEUED_ROWS * safe.len().max(1));
    let sender = InputSender {
        queue: producer,
        safe: safe.to_vec(),
        values: safe.to_vec(),
        is_pending: false,
    };
    let receiver = InputReceiver {
        queue: consumer,
        safe: safe.to_vec(),
        taken: 0,
        superseded: 0,
    };
    (sender, receiver)
}

/// The device's end. Dropping it, as a thread that dies does, brings back the safe values.
#[derive(Debug)]
pub(super) struct InputSender {
    queue: Producer<f64>,
    safe: Vec<f64>,
    values: Vec<f64>,
    is_pending: bool,
}

impl InputSender {
    /// Changes one value of the next row. NaN and infinity are refused, and the result is false.
    pub(super) fn set(&mut self, index: usize, value: f64) -> bool {
        if value.is_finite() {
            self.is_pending |= std::mem::replace(&mut self.values[index], value) != value;
        }
        value.is_finite()
    }

    /// Makes the next row the safe values.
    pub(super) fn go_safe(&mut self) {
        self.is_pending |= self.values != self.safe;
        self.values.copy_from_slice(&self.safe);
    }

    /// Queues the row, if it has changed. If the queue is full, a later call does.
    pub(super) fn flush(&mut self) {
        if self.is_pending
            && let Ok(chunk) = self.queue.write_chunk_uninit(self.values.len())
        {
            chunk.fill_from_iter(self.values.iter().copied());
            self.is_pending = false;
        }
    }
}

/// The loop's end.
#[derive(Debug)]
pub(super) struct InputReceiver {
    queue: Consumer<f64>,
    safe: Vec<f64>,
    pub(super) taken: u64,
    pub(super) superseded: u64,
}

impl InputReceiver {
    /// Writes the newest row to `values`, if there is one.
    #[inline]
    pub(super) fn take(&mut self, values: &mut [f64]) {
        let width = values.len().max(1);
        let rows = self.queue.slots() / width;
        if rows == 0 {
            if self.queue.is_abandoned() {
                values.copy_from_slice(&self.safe);
            }
            return;
        }
        if let Ok(chunk) = self.queue.read_chunk(rows * width) {
            let newest = chunk.into_iter().skip((rows - 1) * width);
            (values.iter_mut().zip(newest)).for_each(|(value, new)| *value = new);
        }
        self.taken += 1;
        self.superseded += rows as u64 - 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_values_arrive_however_many_came_before() {
        let (mut sender, mut receiver) = input_queue(&[0.0, 7.0]);
        for value in 1..=100 {
            sender.set(0, f64::from(value));
            sender.flush();
        }
        let mut values = [0.0; 2];
        receiver.take(&mut values);
        assert_eq!((values, receiver.superseded), ([16.0, 7.0], 15));
        assert!(!sender.set(1, f64::NAN));
        sender.flush();
        receiver.take(&mut values);
        receiver.take(&mut values);
        assert_eq!((values, receiver.taken), ([100.0, 7.0], 2));

        drop(sender);
        receiver.take(&mut values);
        assert_eq!(values, [0.0, 7.0]);
    }
}
