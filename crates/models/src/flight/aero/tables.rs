//! The F-16's wind-tunnel tables (NASA TP-1538), in the University of Minnesota's files.

use std::{array, path::Path};

use super::{AeroInputs, Coefficients};
use hardloop_core::input::{Error, Loader, Result};
use hardloop_numerics::table::{Axis, Range, RangeLimiter, Table};

/// The deflections at which the tables were measured, in degrees.
const FULL_FLAP: f64 = 25.0;
const AILERON: f64 = 20.0;
const RUDDER: f64 = 30.0;
/// The university's code divides by the aileron's travel instead.
const UNIVERSITY_AILERON: f64 = 21.5;
/// The part of the flap's increment below which it is no matter that its shorter tables have ended.
const NEGLIGIBLE_FLAP: f64 = 1e-3;

/// Tables on the same grid are read together. Triples are in the order X, Z, pitch
/// (longitudinal) or Y, roll, yaw (lateral).
#[derive(Clone, Debug)]
pub struct Tables {
    folder: String,
    /// Whether to repeat the mistakes of the university's code.
    is_university: bool,
    alpha: Axis,
    flap_alpha: Axis,
    beta: Axis,
    elevator: Axis,
    coarse_elevator: Axis,
    /// Longitudinal.
    longitudinal: Table<3>,
    /// Roll and yaw.
    lateral: Table<2>,
    /// With no elevator: longitudinal, lateral, lateral with aileron, lateral with rudder.
    neutral: Table<12>,
    /// With the flap retracted: longitudinal, lateral, lateral with aileron.
    retracted: Table<9>,
    /// The derivatives by q, p and r; then what is added to pitch, and to roll and yaw by side-slip.
    damping: Table<12>,
    /// What retracting the flap adds to the derivatives by q, p and r.
    flap_damping: Table<9>,
    effectiveness: Table<1>,
}

struct Folder<'a> {
    path: &'a Path,
    loader: &'a mut Loader,
}

/// The numbers of a file, which must be as many as a grid of `lengths` has nodes.
pub fn read_numbers(path: &Path, lengths: &[usize], loader: &mut Loader) -> Result<Vec<f64>> {
    let count: usize = lengths.iter().product();
    let expected = match lengths {
        [_] => format!("expected {count} numbers"),
        _ => format!("expected {count} numbers, for a grid of {lengths:?}"),
    };
    let source = loader.read(path);
    let source = source.map_err(|cause| {
        let error = Error::new(format!("{}; {expected}", cause.message()));
        cause.place().into_iter().fold(error, Error::or_at)
    })?;
    let (text, mut numbers, mut end) = (source.text(), Vec::new(), 0);
    for word in text.split_whitespace() {
        let start = end + text[end..].find(word).unwrap_or(0);
        end = start + word.len();
        let number = word.parse().ok().filter(|number: &f64| number.is_finite());
        numbers.push(number.ok_or_else(|| {
            let word: String = word.chars().take(24).collect();
            Error::at(
                &source.place(start..end),
                format!("`{word}` is not a number; {expected}"),
            )
        })?);
    }
    if numbers.len() != count {
        let message = format!("{expected}, but found {}", numbers.len());
        return Err(Error::at(&source.place(end..end), message));
    }
    Ok(numbers)
}

impl Folder<'_> {
    fn numbers(&mut self, stem: &str, lengths: &[usize]) -> Result<Vec<f64>> {
        read_numbers(&self.path.join(format!("{stem}.dat")), lengths, self.loader)
    }

    fn axis(&mut self, stem: &str, length: usize) -> Result<Axis> {
        Axis::new(self.numbers(stem, &[length])?)
            .map_err(|cause| Error::new(format!("{}.dat: {cause}", self.path.join(stem).display())))
    }

    /// The files named `COEFFICIENT_axes_SUFFIX`, for each `COEFFICIENT:SUFFIX` in `names`.
    fn files(&mut self, axes: &str, lengths: &[usize], names: &str) -> Result<Vec<Vec<f64>>> {
        let stems = names
            .split_whitespace()
            .map(|name| name.replace(':', &format!("_{axes}_")));
        stems.map(|stem| self.numbers(&stem, lengths)).collect()
    }
}

fn pack<const N: usize>(lengths: &[usize], files: &[Vec<f64>]) -> Table<N> {
    Table::new(lengths, array::from_fn(|index| &files[index][..]))
}

/// The plane of a three-axis table at which the elevator is zero.
fn without_elevator(values: &[f64], elevator: &Axis) -> Vec<f64> {
    let (plane, cell) = (values.len() / elevator.points().len(), elevator.locate(0.0));
    let (below, above) = (
        &values[cell.index * plane..],
        &values[(cell.index + 1) * plane..],
    );
    let pairs = below.iter().zip(above).take(plane);
    pairs
        .map(|(low, high)| low + cell.weight * (high - low))
        .collect()
}

impl Tables {
    pub fn read(path: &Path, is_university: bool, loader: &mut Loader) -> Result<Self> {
        if !loader.is_replay() && !path.is_dir() {
            let message = format!("`{}` is not a folder", path.display());
            return Err(Error::new(message).with_help("name the folder that holds ALPHA1.dat"));
        }
        let mut folder = Folder { path, loader };
        let (a1, a2, b, e1, e2) = (20, 14, 19, 5, 3);
        let (alpha, flap_alpha) = (folder.axis("ALPHA1", a1)?, folder.axis("ALPHA2", a2)?);
        let beta = folder.axis("BETA1", b)?;
        let (elevator, coarse_elevator) = (folder.axis("DH1", e1)?, folder.axis("DH2", e2)?);

        let names = "CX0120:201 CZ0120:301 CM0120:101";
        let longitudinal = folder.files("ALPHA1_BETA1_DH1", &[a1, b, e1], names)?;
        let lateral = folder.files("ALPHA1_BETA1_DH2", &[a1, b, e2], "CL0120:601 CN0120:501")?;
        let mut neutral: Vec<_> = (longitudinal.iter())
            .map(|table| without_elevator(table, &elevator))
            .collect();
        neutral.extend(folder.files("ALPHA1_BETA1", &[a1, b], "CY0320:401")?);
        neutral.extend((lateral.iter()).map(|table| without_elevator(table, &coarse_elevator)));
        let names = "CY0620:403 CL0620:604 CN0620:504  CY0720:405 CL0720:603 CN0720:503";
        neutral.extend(folder.files("ALPHA1_BETA1", &[a1, b], names)?);
        let names = "CX0820:202 CZ0820:302 CM0820:102  CY0820:402 CL0820:602 CN0820:502
                     CY0920:404 CL0920:605 CN0920:505";
        let retracted = folder.files("ALPHA2_BETA1", &[a2, b], names)?;
        let names = "CX1120:204 CZ1120:304 CM1120:104  CY1220:408 CL1220:608 CN1220:508
                     CY1320:406 CL1320:606 CN1320:506  CM9999:brett CL9999:brett CN9999:brett";
        let damping = folder.files("ALPHA1", &[a1], names)?;
        let names = "CX1420:205 CZ1420:305 CM1420:105  CY1520:409 CL1520:609 CN1520:509
                     CY1620:407 CL1620:607 CN1620:507";
        let flap_damping = folder.files("ALPHA2", &[a2], names)?;
        Ok(Self {
            longitudinal: pack(&[a1, b, e1], &longitudinal),
            lateral: pack(&[a1, b, e2], &lateral),
            neutral: pack(&[a1, b], &neutral),
            retracted: pack(&[a2, b], &retracted),
            damping: pack(&[a1], &damping),
            flap_damping: pack(&[a2], &flap_damping),
            effectiveness: pack(&[e1], &folder.files("DH1", &[e1], "ETA:brett")?),
            folder: path.display().to_string(),
            is_university,
            alpha,
            flap_alpha,
            beta,
            elevator,
            coarse_elevator,
        })
    }

    pub fn ranges(&self) -> [Range; 2] {
        [Range::of(&self.alpha), Range::of(&self.beta)]
    }

    pub fn describe(&self) -> String {
        let manner = if self.is_university {
            "as the university's code reads them"
        } else {
            "corrected"
        };
        format!("the TP-1538 tables in {}, {manner}", self.folder)
    }

    #[inline]
    pub(super) fn coefficients(
        &self,
        flow: &AeroInputs,
        flap: f64,
        limiter: &mut RangeLimiter,
    ) -> Coefficients {
        let ([elevator, aileron, rudder], [p, q, r]) = (flow.surfaces, flow.rates);
        let retraction = 1.0 - flap / FULL_FLAP;
        let alpha = limiter.locate(&self.alpha, flow.alpha);
        let beta = limiter.locate(&self.beta, flow.beta);
        let fine = limiter.locate(&self.elevator, elevator);
        let coarse = limiter.locate(&self.coarse_elevator, elevator);
        let mut flap_limiter = RangeLimiter::new(limiter.extrapolates);
        let flap_alpha = flap_limiter.locate(&self.flap_alpha, flow.alpha);
        limiter.is_exceeded |= flap_limiter.is_exceeded && retraction.abs() > NEGLIGIBLE_FLAP;

        let mut longitudinal = self.longitudinal.at(&[alpha, beta, fine]);
        let [roll, yaw] = self.lateral.at(&[alpha, beta, coarse]);
        let neutral = self.neutral.at(&[alpha, beta]);
        let retracted = self.retracted.at(&[flap_alpha, beta]);
        let damping = self.damping.at(&[alpha]);
        let mut flap_damping = self.flap_damping.at(&[flap_alpha]);
        longitudinal[2] *= self.effectiveness.at(&[fine])[0];

        let mut aileron = aileron * (1.0 / AILERON);
        if self.is_university {
            aileron *= AILERON / UNIVERSITY_AILERON;
            flap_damping[1] = retracted[1] - neutral[1];
        }
        let by_flap = |at: usize| retraction * (retracted[at] - neutral[at]);
        let derivative = |at: usize| damping[at] + retraction * flap_damping[at];
        for (at, sum) in longitudinal.iter_mut().enumerate() {
            *sum += by_flap(at) + q * derivative(at);
        }
        let mut lateral = [neutral[3], roll, yaw];
        for (at, sum) in lateral.iter_mut().enumerate() {
            let by_aileron = (1.0 - retraction) * (neutral[6 + at] - neutral[3 + at])
                + retraction * (retracted[6 + at] - retracted[3 + at]);
            let by_rudder = neutral[9 + at] - neutral[3 + at];
            *sum += by_flap(3 + at)
                + (aileron * by_aileron + rudder * (1.0 / RUDDER) * by_rudder)
                + (p * derivative(3 + at) + r * derivative(6 + at));
        }
        let ([x, z, pitch], [y, roll, yaw]) = (longitudinal, lateral);
        Coefficients {
            force: [x, y, z],
            moment: [
                roll + damping[10] * flow.beta,
                pitch + damping[9],
                yaw + damping[11] * flow.beta,
            ],
        }
    }
}
