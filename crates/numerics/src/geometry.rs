//! Vectors and matrices in three dimensions, small enough to inline into a step.

use std::ops::{Add, AddAssign, Mul, Neg, Sub};

/// A point, a direction or a rate. Planar models keep to z = 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vec3(pub [f64; 3]);

impl Vec3 {
    /// The origin.
    pub const ZERO: Self = Self([0.0; 3]);
    /// The x axis.
    pub const X: Self = Self([1.0, 0.0, 0.0]);
    /// The y axis.
    pub const Y: Self = Self([0.0, 1.0, 0.0]);
    /// The z axis.
    pub const Z: Self = Self([0.0, 0.0, 1.0]);
    /// The three axes.
    pub const AXES: [Self; 3] = [Self::X, Self::Y, Self::Z];

    /// The vector whose first components are `head`, and whose others are zero.
    #[inline(always)]
    pub fn padded<const D: usize>(head: [f64; D]) -> Self {
        let mut vector = Self::ZERO;
        vector.0[..D].copy_from_slice(&head);
        vector
    }

    /// The scalar product.
    #[inline(always)]
    pub fn dot(self, other: Self) -> f64 {
        let (a, b) = (self.0, other.0);
        a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
    }

    /// The vector product.
    #[inline(always)]
    pub fn cross(self, other: Self) -> Self {
        let (a, b) = (self.0, other.0);
        Self([
            a[1] * b[2] - a[2] * b[1],
            a[2] * b[0] - a[0] * b[2],
            a[0] * b[1] - a[1] * b[0],
        ])
    }

    /// The length.
    #[inline(always)]
    pub fn norm(self) -> f64 {
        self.dot(self).sqrt()
    }

    /// The unit vector in this direction, or zero if there is none.
    #[inline(always)]
    pub fn unit(self) -> Self {
        let norm = self.norm();
        if norm > 0.0 {
            self * (1.0 / norm)
        } else {
            Self::ZERO
        }
    }

    /// What is left after removing the component along the unit vector `axis`.
    #[inline(always)]
    pub fn across(self, axis: Self) -> Self {
        self - axis * self.dot(axis)
    }

    /// Two unit vectors that follow this unit vector in a right-handed frame. The first lies in
    /// the xy plane if this one lies in it or is normal to it.
    #[inline]
    pub fn normals(self) -> [Self; 2] {
        let first = if self.0[2].abs() < 0.9 {
            Self::Z.cross(self)
        } else {
            Self::X.across(self)
        };
        [first.unit(), self.cross(first.unit())]
    }
}

impl Add for Vec3 {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self([
            self.0[0] + other.0[0],
            self.0[1] + other.0[1],
            self.0[2] + other.0[2],
        ])
    }
}

impl Sub for Vec3 {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Neg for Vec3 {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self([-self.0[0], -self.0[1], -self.0[2]])
    }
}

impl Mul<f64> for Vec3 {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        Self([self.0[0] * factor, self.0[1] * factor, self.0[2] * factor])
    }
}

impl AddAssign for Vec3 {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// A rotation or an inertia tensor, as its three columns.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mat3(pub [Vec3; 3]);

impl Mat3 {
    /// No rotation.
    pub const IDENTITY: Self = Self(Vec3::AXES);

    /// `a bᵀ`.
    #[inline(always)]
    pub fn outer(a: Vec3, b: Vec3) -> Self {
        Self([a * b.0[0], a * b.0[1], a * b.0[2]])
    }

    /// The inertia of a unit mass at `offset`.
    #[inline(always)]
    pub fn point_inertia(offset: Vec3) -> Self {
        let [x, y, z] = offset.0;
        Self([
            Vec3([y * y + z * z, -x * y, -x * z]),
            Vec3([-x * y, x * x + z * z, -y * z]),
            Vec3([-x * z, -y * z, x * x + y * y]),
        ])
    }

    /// The rotation about the unit vector `axis` by the angle of this sine and cosine.
    #[inline(always)]
    pub fn turn(axis: Vec3, (sin, cos): (f64, f64)) -> Self {
        let [x, y, z] = (axis * sin).0;
        Self::outer(axis * (1.0 - cos), axis)
            + Self([Vec3([cos, z, -y]), Vec3([-z, cos, x]), Vec3([y, -x, cos])])
    }

    /// The rotation about `vector` by its length.
    #[inline]
    pub fn exp(vector: Vec3) -> Self {
        Self::turn(vector.unit(), vector.norm().sin_cos())
    }

    /// The rotation by yaw about z, then pitch about the new y, then roll about the new x.
    #[inline]
    pub fn from_roll_pitch_yaw(Vec3([roll, pitch, yaw]): Vec3) -> Self {
        Self::exp(Vec3::Z * yaw) * Self::exp(Vec3::Y * pitch) * Self::exp(Vec3::X * roll)
    }

    /// The shortest rotation from one unit vector to another.
    #[inline]
    pub fn between(from: Vec3, to: Vec3) -> Self {
        let normal = from.cross(to);
        let sin = normal.norm();
        let axis = if sin > 1e-12 {
            normal * (1.0 / sin)
        } else {
            from.normals()[1]
        };
        Self::turn(axis, (sin, from.dot(to)))
    }

    /// The unit quaternion `[w, x, y, z]` of this rotation, with `w` not negative.
    #[inline]
    pub fn quaternion(&self) -> [f64; 4] {
        let [Vec3([xx, yx, zx]), Vec3([xy, yy, zy]), Vec3([xz, yz, zz])] = self.0;
        // Each row is a multiple of the quaternion. That with the largest diagonal is the most exact.
        let rows = [
            [1.0 + xx + yy + zz, zy - yz, xz - zx, yx - xy],
            [zy - yz, 1.0 + xx - yy - zz, xy + yx, xz + zx],
            [xz - zx, xy + yx, 1.0 - xx + yy - zz, yz + zy],
            [yx - xy, xz + zx, yz + zy, 1.0 - xx - yy + zz],
        ];
        let best = (1..4).fold(0, |best, k| {
            if rows[k][k] > rows[best][best] {
                k
            } else {
                best
            }
        });
        let scale = (0.5 / rows[best][best].sqrt()).copysign(rows[best][0]);
        rows[best].map(|value| value * scale)
    }

    /// The rotation of the unit quaternion `[w, x, y, z]`.
    #[inline(always)]
    pub fn from_quaternion([w, x, y, z]: [f64; 4]) -> Self {
        let column = |a: f64, b: f64, c: f64| Vec3([2.0 * a, 2.0 * b, 2.0 * c]);
        Self([
            column(0.5 - y * y - z * z, x * y + w * z, x * z - w * y),
            column(x * y - w * z, 0.5 - x * x - z * z, y * z + w * x),
            column(x * z + w * y, y * z - w * x, 0.5 - x * x - y * y),
        ])
    }

    /// The transpose, which undoes a rotation.
    #[inline(always)]
    pub fn transposed(&self) -> Self {
        let [Vec3(a), Vec3(b), Vec3(c)] = self.0;
        Self([
            Vec3([a[0], b[0], c[0]]),
            Vec3([a[1], b[1], c[1]]),
            Vec3([a[2], b[2], c[2]]),
        ])
    }

    /// The sum of the diagonal.
    #[inline]
    pub fn trace(&self) -> f64 {
        self.0[0].0[0] + self.0[1].0[1] + self.0[2].0[2]
    }

    /// 1 for a rotation, and -1 for a reflection.
    #[inline]
    pub fn determinant(&self) -> f64 {
        self.0[0].cross(self.0[1]).dot(self.0[2])
    }

    /// The diagonal matrix of these entries.
    #[inline]
    pub fn diagonal(Vec3([x, y, z]): Vec3) -> Self {
        Self([Vec3::X * x, Vec3::Y * y, Vec3::Z * z])
    }

    /// The tensor that this one becomes under `rotation`.
    #[inline(always)]
    pub fn rotated(self, rotation: Self) -> Self {
        rotation * self * rotation.transposed()
    }

    /// The eigenvalues of this symmetric matrix in ascending order, each with its direction.
    pub fn principal(&self) -> [(f64, Vec3); 3] {
        let eigen = nalgebra::Matrix3::from(self.0.map(|column| column.0)).symmetric_eigen();
        let mut pairs = [0, 1, 2].map(|k| {
            (
                eigen.eigenvalues[k],
                Vec3(eigen.eigenvectors.column(k).into()),
            )
        });
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        pairs
    }
}

impl Add for Mat3 {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self([
            self.0[0] + other.0[0],
            self.0[1] + other.0[1],
            self.0[2] + other.0[2],
        ])
    }
}

impl Mul<f64> for Mat3 {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        Self([self.0[0] * factor, self.0[1] * factor, self.0[2] * factor])
    }
}

impl Mul<Vec3> for Mat3 {
    type Output = Vec3;
    #[inline(always)]
    fn mul(self, Vec3([x, y, z]): Vec3) -> Vec3 {
        self.0[0] * x + self.0[1] * y + self.0[2] * z
    }
}

impl Mul for Mat3 {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self([self * other.0[0], self * other.0[1], self * other.0[2]])
    }
}
