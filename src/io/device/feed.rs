//! The queue by which a device's values enter the loop.

use rtrb::{Consumer, Producer, RingBuffer};

/// This bounds the work of a step, too.
const QUEUED_ROWS: usize = 16;

/// A queue for whole rows of values, which are `safe` until the first row and after the last.
pub fn feed(safe: &[f64]) -> (Feed, Inlet) {
    let (producer, consumer) = RingBuffer::new(QUEUED_ROWS * safe.len().max(1));
    let feed = Feed {
        queue: producer,
        safe: safe.to_vec(),
        values: safe.to_vec(),
        is_pending: false,
    };
    let inlet = Inlet {
        queue: consumer,
        safe: safe.to_vec(),
        values: safe.to_vec(),
        taken: 0,
        superseded: 0,
    };
    (feed, inlet)
}

/// The device's end. Dropping it, as a thread that dies does, brings back the safe values.
#[derive(Debug)]
pub struct Feed {
    queue: Producer<f64>,
    safe: Vec<f64>,
    values: Vec<f64>,
    is_pending: bool,
}

impl Feed {
    /// Changes one value of the next row. NaN and infinity are refused, and the result is false.
    pub fn set(&mut self, index: usize, value: f64) -> bool {
        if value.is_finite() {
            self.is_pending |= std::mem::replace(&mut self.values[index], value) != value;
        }
        value.is_finite()
    }

    /// Makes the next row the safe values.
    pub fn go_safe(&mut self) {
        self.is_pending |= self.values != self.safe;
        self.values.copy_from_slice(&self.safe);
    }

    /// Queues the row, if it has changed. If the queue is full, a later call does.
    pub fn flush(&mut self) {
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
pub struct Inlet {
    queue: Consumer<f64>,
    safe: Vec<f64>,
    values: Vec<f64>,
    pub(super) taken: u64,
    pub(super) superseded: u64,
}

impl Inlet {
    /// Takes the newest row, and returns whether there was one.
    #[inline]
    pub fn take(&mut self) -> bool {
        let width = self.values.len().max(1);
        let rows = self.queue.slots() / width;
        if rows == 0 {
            let is_cut_off = self.queue.is_abandoned() && self.values != self.safe;
            if is_cut_off {
                self.values.copy_from_slice(&self.safe);
            }
            return is_cut_off;
        }
        if let Ok(chunk) = self.queue.read_chunk(rows * width) {
            let newest = chunk.into_iter().skip((rows - 1) * width);
            self.values
                .iter_mut()
                .zip(newest)
                .for_each(|(value, new)| *value = new);
        }
        self.taken += 1;
        self.superseded += rows as u64 - 1;
        true
    }

    /// The values of the present step.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The same, for whoever stands in for a device that is not open, such as a test.
    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_values_arrive_however_many_came_before() {
        let (mut feed, mut inlet) = feed(&[0.0, 7.0]);
        for value in 1..=100 {
            feed.set(0, f64::from(value));
            feed.flush();
        }
        assert!(inlet.take());
        assert_eq!((inlet.values(), inlet.superseded), (&[16.0, 7.0][..], 15));
        assert!(!feed.set(1, f64::NAN));
        feed.flush();
        assert!(inlet.take());
        assert_eq!(inlet.values(), [100.0, 7.0]);
        assert!(!inlet.take());

        drop(feed);
        assert!(inlet.take());
        assert_eq!(inlet.values(), [0.0, 7.0]);
    }
}
