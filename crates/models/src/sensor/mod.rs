//! `[sensor.NAME]`: a signal as an instrument would report it.

mod description;
mod kinds;

pub use description::{ChannelDescription, SensorDescription, covers, for_channel};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;

use hardloop_core::{
    input::{self, Node},
    part::{Context, Need, Part, Ready},
    signal::{Block, Fault, Port, StateVisitor},
};

/// Reads a `[sensor.NAME]` section. It keeps its `every`, as a delayed sample comes between two.
pub fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Part>> {
    let (scope, period) = (context.scope, context.period);
    let description = SensorDescription::read(section, scope, period)?;
    if description.is_real() {
        return Ok(Ready::new(ExternalSensor, Vec::new(), Vec::new()));
    }
    let every = section
        .get("every")
        .map_or(Ok(1), |node| node.steps(scope, period))?;
    let SensorDescription {
        channels,
        delay,
        dropout,
        available,
        ..
    } = description;
    let ports = channels
        .iter()
        .map(|channel| Port::new(&channel.name, &channel.unit));
    let needs = channels
        .iter()
        .zip(ports.clone())
        .map(|(channel, port)| Need {
            port,
            ..Need::direct("", channel.measures.clone())
        });
    let needs = needs
        .chain([Need::direct("available", available)])
        .collect();
    let outputs = ports.chain([Port::new("count", "1")]).collect();
    let sensor = SimulatedSensor {
        seed: context.seed,
        every,
        dropout,
        root_interval: period.seconds_after(every).sqrt(),
        steps: 0,
        count: 0,
        truths: vec![0.0; (delay + 1) * channels.len()],
        biases: vec![0.0; channels.len()],
        readings: vec![0.0; channels.len()],
        channels,
    };
    Ok(Ready::new(sensor, needs, outputs).passing_unit())
}

/// A sensor with a `source`, which observers read themselves.
struct ExternalSensor;

impl Block for ExternalSensor {
    fn start(&mut self, _: &[f64], _: &mut [f64]) -> Result<(), Fault> {
        Ok(())
    }

    fn step(&mut self, _: &[f64], _: &mut [f64]) -> Result<(), Fault> {
        Ok(())
    }
}

struct SimulatedSensor {
    channels: Vec<ChannelDescription>,
    seed: u64,
    every: u64,
    dropout: f64,
    /// The square root of the time between samples.
    root_interval: f64,
    steps: u64,
    count: u64,
    /// A ring of the true values of each step of the delay.
    truths: Vec<f64>,
    biases: Vec<f64>,
    readings: Vec<f64>,
}

impl SimulatedSensor {
    /// Where the true values of `step` begin in the ring.
    fn ring_start(&self, step: u64) -> usize {
        let slots = self.truths.len() / self.channels.len();
        (step % slots as u64) as usize * self.channels.len()
    }

    /// Reads the true values of `step`, and returns whether the sample got through.
    fn sample(&mut self, step: u64, is_available: bool) -> bool {
        let mut random = generator(self.seed, step / self.every);
        let mut losses = generator(!self.seed, step / self.every);
        let is_taken = is_available && (self.dropout == 0.0 || !losses.random_bool(self.dropout));
        let start = self.ring_start(step);
        for (index, channel) in self.channels.iter().enumerate() {
            let noise = channel.noise * random.sample::<f64, _>(StandardNormal);
            if is_taken {
                self.readings[index] = digitise(
                    channel,
                    self.truths[start + index] + self.biases[index] + noise,
                );
            }
            if channel.drift > 0.0 {
                let drift = channel.drift * self.root_interval;
                self.biases[index] += drift * losses.sample::<f64, _>(StandardNormal);
            }
        }
        is_taken
    }
}

impl Block for SimulatedSensor {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        (self.steps, self.count) = (0, 0);
        self.readings.fill(0.0);
        for (bias, channel) in self.biases.iter_mut().zip(&self.channels) {
            *bias = channel.bias;
        }
        self.step(inputs, outputs)
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        let channels = self.channels.len();
        let (start, delay) = (
            self.ring_start(self.steps),
            self.truths.len() / channels - 1,
        );
        self.truths[start..][..channels].copy_from_slice(&inputs[..channels]);
        if let Some(sampled) = self.steps.checked_sub(delay as u64)
            && sampled.is_multiple_of(self.every)
        {
            self.count += u64::from(self.sample(sampled, inputs[channels] != 0.0));
        }
        self.steps += 1;
        outputs[..channels].copy_from_slice(&self.readings);
        outputs[channels] = self.count as f64;
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        state.word(&mut self.steps);
        state.word(&mut self.count);
        for numbers in [&mut self.truths, &mut self.biases, &mut self.readings] {
            state.numbers(numbers);
        }
    }
}

fn digitise(channel: &ChannelDescription, mut value: f64) -> f64 {
    if channel.resolution > 0.0 {
        value = (value / channel.resolution).round_ties_even() * channel.resolution;
    }
    value = channel
        .wrap
        .map_or(value, |period| value.rem_euclid(period));
    value.max(channel.range.0).min(channel.range.1)
}

/// The random numbers of one sample. They follow from its number, so there is no more to save.
fn generator(seed: u64, sample: u64) -> Pcg64Mcg {
    // Odd multipliers keep the streams of neighbouring seeds and samples apart.
    let sample = sample.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    Pcg64Mcg::seed_from_u64(seed.wrapping_mul(0xD134_2543_DE82_EF95) ^ sample)
}
