//! The cost of decoding and encoding a frame: `can_codec FILE.dbc LOG` prints the nanoseconds of
//! each, over the frames of a log. `benches/run can_bus` sets them beside cantools'.

use std::{hint::black_box, path::PathBuf, time::Duration};

use hardloop::input::{Loader, Result};
use hardloop_can::{
    Frame,
    database::{Message, dbc},
    log::LogReader,
};
use nix::time::{ClockId, clock_gettime};

const PASSES: u32 = 20;

/// As the peer's, so that neither is charged for time that other programs take.
fn processor_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map_or(Duration::ZERO, Duration::from)
}

fn nanoseconds_per_frame(frames: usize, mut pass: impl FnMut()) -> f64 {
    let start = processor_time();
    (0..PASSES).for_each(|_| pass());
    (processor_time() - start).as_secs_f64() * 1e9 / f64::from(PASSES) / frames as f64
}

fn main() -> Result<()> {
    let paths: Vec<PathBuf> = std::env::args_os()
        .skip(1)
        .filter(|word| word != "--bench")
        .map(PathBuf::from)
        .collect();
    let [dbc, log] = &paths[..] else {
        println!("run this through `benches/run can_bus`");
        return Ok(());
    };
    let mut loader = Loader::new();
    let database = dbc::parse(&loader.read(dbc)?, &mut loader)?;
    let mut cases: Vec<(&Message, Frame, Vec<f64>)> = Vec::new();
    LogReader::open(log, None)?.for_each(|record| {
        let message = database.message_of(record.frame.id());
        cases.extend(
            message.map(|message| (&**message, record.frame, vec![0.0; message.signals.len()])),
        );
        Ok(())
    })?;

    let decode = nanoseconds_per_frame(cases.len(), || {
        for (message, frame, values) in black_box(&mut cases) {
            for (signal, value) in message.signals.iter().zip(values) {
                if message.is_present(signal, frame) {
                    *value = signal.codec.decode(frame.payload());
                }
            }
        }
    });
    let encode = nanoseconds_per_frame(cases.len(), || {
        for (message, frame, values) in black_box(&cases) {
            let (mut payload, mut saturated) = ([0; 64], 0);
            for (signal, &value) in message.signals.iter().zip(values) {
                if message.is_present(signal, frame) {
                    saturated += u32::from(signal.codec.encode(&mut payload, value));
                }
            }
            black_box((&payload, saturated));
        }
    });
    println!("{decode} {encode}");
    Ok(())
}
