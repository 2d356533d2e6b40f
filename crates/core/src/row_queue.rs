//! A bounded, wait-free queue of rows from the loop to a reader.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use rtrb::{Consumer, Producer, RingBuffer};

/// The capacity of a queue: 2 MiB, which is 20 s of a dozen signals at 1 kHz.
const QUEUE_VALUES: usize = 1 << 18;
const MIN_ROWS: usize = 256;

/// A queue for the values of `slots` after every `every` steps.
pub fn channel(slots: Vec<usize>, every: u64) -> (RowProducer, RowConsumer) {
    let capacity = (QUEUE_VALUES / (1 + slots.len())).max(MIN_ROWS);
    // The loop copies runs of neighbouring slots, and the reader puts them in order.
    let mut sorted = slots.clone();
    sorted.sort_unstable();
    sorted.dedup();
    let runs = sorted.chunk_by(|a, b| a + 1 == *b);
    let column = |slot: &usize| 1 + sorted.partition_point(|other| other < slot);
    let width = 1 + sorted.len();
    let (write_end, read_end) = prefaulted_ring(capacity * width);
    let dropped = Arc::new(AtomicU64::new(0));
    let consumer = RowConsumer {
        queue: read_end,
        width,
        columns: slots.iter().map(column).collect(),
        row: vec![0.0; slots.len()],
        dropped: Arc::clone(&dropped),
    };
    let producer = RowProducer {
        runs: runs
            .map(|run| run[0]..run[0].saturating_add(run.len()))
            .collect(),
        width,
        every: every.max(1),
        queue: write_end,
        dropped,
    };
    (producer, consumer)
}

/// A ring that has been written through once, so that the loop thread takes no page fault in it.
pub fn prefaulted_ring<T: Default>(capacity: usize) -> (Producer<T>, Consumer<T>) {
    let (mut producer, mut consumer) = RingBuffer::new(capacity);
    if let Ok(chunk) = producer.write_chunk(capacity) {
        chunk.commit_all();
    }
    if let Ok(chunk) = consumer.read_chunk(capacity) {
        chunk.commit_all();
    }
    (producer, consumer)
}

/// The loop's end of the queue.
#[derive(Debug)]
pub struct RowProducer {
    /// The ranges of adjacent slots to copy.
    runs: Vec<Range<usize>>,
    /// The numbers in a row. The queue holds whole rows, so none wraps around its end.
    width: usize,
    every: u64,
    queue: Producer<f64>,
    dropped: Arc<AtomicU64>,
}

impl RowProducer {
    /// Queues a row if one is due after this many `steps`, or counts it as dropped.
    #[inline]
    pub fn push(&mut self, steps: u64, values: &[f64]) {
        if self.every > 1 && !steps.is_multiple_of(self.every) {
            return;
        }
        let Ok(mut chunk) = self.queue.write_chunk(self.width) else {
            self.dropped.fetch_add(1, Relaxed);
            return;
        };
        if let ([step, cells @ ..], _) = chunk.as_mut_slices() {
            *step = steps as f64;
            let mut cells = cells;
            for run in &self.runs {
                let Some(copies) = cells.split_off_mut(..run.len()) else {
                    break;
                };
                match (copies, values.get(run.clone())) {
                    ([copy], Some([value])) => *copy = *value,
                    (copies, Some(values)) => copies.copy_from_slice(values),
                    (copies, None) => {
                        for (copy, slot) in copies.iter_mut().zip(run.clone()) {
                            *copy = values.get(slot).copied().unwrap_or(f64::NAN);
                        }
                    }
                }
            }
        }
        chunk.commit_all();
    }

    /// Whether the next row would be dropped although its reader is still there.
    pub fn is_full(&mut self) -> bool {
        self.queue.write_chunk_uninit(self.width).is_err() && !self.is_abandoned()
    }

    /// Whether the reader has gone.
    #[inline]
    pub fn is_abandoned(&self) -> bool {
        self.queue.is_abandoned()
    }
}

/// The reader's end of the queue.
#[derive(Debug)]
pub struct RowConsumer {
    queue: Consumer<f64>,
    width: usize,
    /// Where each value of `row` is in the queue's row.
    columns: Vec<usize>,
    row: Vec<f64>,
    dropped: Arc<AtomicU64>,
}

impl RowConsumer {
    /// The oldest row: the count of steps before it, and its values.
    pub fn pop(&mut self) -> Option<(u64, &[f64])> {
        let chunk = self.queue.read_chunk(self.width).ok()?;
        let (queued, _) = chunk.as_slices();
        for (cell, &column) in self.row.iter_mut().zip(&self.columns) {
            *cell = queued[column];
        }
        let steps = queued[0] as u64;
        chunk.commit_all();
        Some((steps, &self.row))
    }

    /// Empties the queue, and returns how many rows were in it.
    pub fn discard(&mut self) -> u64 {
        let values = self.queue.slots();
        if let Ok(chunk) = self.queue.read_chunk(values) {
            chunk.commit_all();
        }
        (values / self.width) as u64
    }

    /// How many rows found the queue full.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_come_in_the_order_asked_for_across_the_end_of_the_queue() {
        let slots = [7, 2, 3, 0, 2, 8, 5];
        let (mut producer, mut rows) = channel(slots.to_vec(), 1);
        for step in 0..QUEUE_VALUES as u64 / 4 {
            let value = |slot: usize| (10 * step) as f64 + slot as f64;
            producer.push(step, &std::array::from_fn::<_, 9, _>(value));
            assert_eq!(rows.pop(), Some((step, &slots.map(value)[..])));
        }
    }
}
