//! The road that tyres roll on: a plane, profiles along x that add to it, and patches of friction.

mod profile;
mod roughness;

use std::sync::Arc;

use self::profile::Envelope;
pub use self::profile::Profile;
pub use self::roughness::{CLASSES, rough_tracks};
use hardloop_numerics::table::Curve;

/// The width over which a patch or a one-sided layer fades in, about that of a contact patch.
const EDGE_WIDTH: f64 = 0.2;
/// The width, about y = 0, over which the right track turns into the left.
const TRACK_BLEND_WIDTH: f64 = 1.0;

/// A range of x or of y. Either end may be infinite.
#[derive(Clone, Copy, Debug)]
pub struct Extent(pub [f64; 2]);

impl Extent {
    /// Everywhere.
    pub const ALL: Self = Self([f64::NEG_INFINITY, f64::INFINITY]);

    /// How far inside `at` is, from 0 to 1, and the slope of that.
    fn weight(self, at: f64) -> (f64, f64) {
        let [(inside, rise), (beyond, fall)] = self.0.map(|end| smooth_step(at - end, EDGE_WIDTH));
        (inside - beyond, rise - fall)
    }
}

/// Rises from 0 to 1 over `width` about zero. Returns the value and the slope.
fn smooth_step(at: f64, width: f64) -> (f64, f64) {
    let s = (at / width + 0.5).clamp(0.0, 1.0);
    (s * s * (3.0 - 2.0 * s), 6.0 * s * (1.0 - s) / width)
}

/// Heights that add to the road's.
#[derive(Clone, Debug)]
pub struct Layer<Track> {
    /// The track at y > 0, and at y < 0 unless there is a `right` one.
    pub left: Track,
    /// The track at y < 0.
    pub right: Option<Track>,
    /// The range of y that it covers.
    pub across: Extent,
}

/// A rectangle with a friction of its own.
#[derive(Clone, Debug)]
pub struct Patch {
    /// Its range of x.
    pub along: Extent,
    /// Its range of y.
    pub across: Extent,
    /// Its friction against x. The road on which a tyre was measured has 1.
    pub friction: Curve,
}

/// A whole road. The default is flat, at z = 0, with a friction of 1.
#[derive(Debug, Default)]
pub struct Road {
    /// The rise of the plane for each metre of x and of y.
    pub slope: [f64; 2],
    /// What lies on the plane.
    pub layers: Vec<Layer<Profile>>,
    /// Later patches cover earlier ones.
    pub patches: Vec<Patch>,
    /// Tyres of one size share a surface.
    surfaces: Vec<Arc<Surface>>,
}

impl Road {
    /// Whether a tyre has taken its surface, which later changes would not reach.
    pub fn has_tyres(&self) -> bool {
        !self.surfaces.is_empty()
    }

    /// The effective road for a tyre of this radius, or `None` if a profile is too long to store.
    pub fn effective_surface(&mut self, radius: f64) -> Option<Arc<Surface>> {
        if let Some(known) = self.surfaces.iter().find(|known| known.radius == radius) {
            return Some(Arc::clone(known));
        }
        let envelop = |layer: &Layer<Profile>| {
            let right = match &layer.right {
                Some(track) => Some(Envelope::new(track, radius)?),
                None => None,
            };
            Some(Layer {
                left: Envelope::new(&layer.left, radius)?,
                right,
                across: layer.across,
            })
        };
        let [along, across] = self.slope;
        self.surfaces.push(Arc::new(Surface {
            radius,
            slope: self.slope,
            lift: radius * (along.hypot(across).hypot(1.0) - 1.0),
            layers: self.layers.iter().map(envelop).collect::<Option<_>>()?,
            patches: self.patches.clone(),
        }));
        self.surfaces.last().cloned()
    }
}

/// The effective road: the path of the centre of a rigid wheel that rolls over the real one, less
/// its radius. A wheel climbs a kerb before its centre is above it, and bridges a narrow hole.
#[derive(Debug)]
pub struct Surface {
    radius: f64,
    slope: [f64; 2],
    /// On a slope a wheel's centre is more than a radius above the ground below it.
    lift: f64,
    layers: Vec<Layer<Envelope>>,
    patches: Vec<Patch>,
}

impl Surface {
    /// The height, and its rise for each metre of x and of y.
    pub fn height(&self, x: f64, y: f64) -> (f64, [f64; 2]) {
        let mut slope = self.slope;
        let mut height = self.lift + slope[0] * x + slope[1] * y;
        for layer in &self.layers {
            let ((mut z, mut along), mut across) = (layer.left.at(x), 0.0);
            if let Some((right, right_along)) = layer.right.as_ref().map(|track| track.at(x)) {
                let (weight, rise) = smooth_step(y, TRACK_BLEND_WIDTH);
                across = rise * (z - right);
                z = right + weight * (z - right);
                along = right_along + weight * (along - right_along);
            }
            let (weight, rise) = layer.across.weight(y);
            height += weight * z;
            slope[0] += weight * along;
            slope[1] += weight * across + rise * z;
        }
        (height, slope)
    }

    pub fn friction(&self, x: f64, y: f64) -> f64 {
        self.patches.iter().fold(1.0, |below, patch| {
            let weight = patch.along.weight(x).0 * patch.across.weight(y).0;
            below + weight * (patch.friction.at(x).0 - below)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slopes_match_finite_differences() {
        let [left, right] = rough_tracks(CLASSES[4].1, 50.0, 1);
        let mut road = Road {
            slope: [0.1, -0.05],
            ..Road::default()
        };
        road.layers.push(Layer {
            left,
            right: Some(right),
            across: Extent([-0.6, 0.7]),
        });
        let surface = road.effective_surface(0.3).unwrap();
        for k in 0..200 {
            let (x, y, h) = (f64::from(k) * 0.7 - 60.0, f64::from(k) * 0.0083 - 0.8, 1e-7);
            let rise = |dx, dy| surface.height(x + dx, y + dy).0 - surface.height(x - dx, y - dy).0;
            let [along, across] = surface.height(x, y).1;
            assert!((along - rise(h, 0.0) / (2.0 * h)).abs() < 1e-6, "{x} {y}");
            assert!((across - rise(0.0, h) / (2.0 * h)).abs() < 1e-6, "{x} {y}");
        }
    }
}
