//! `[road.NAME]`: the features that add up to a model's road.

use super::{instance::Instance, reader::Reader};
use crate::multibody::{
    keys,
    road::{CLASSES, Extent, Layer, Patch, Profile, Road, rough_tracks},
};
use hardloop_core::input::{Columns, Error, Fields, Node, Result, Scope, Value};
use hardloop_numerics::table::Curve;

/// The longest random road, in metres, before it repeats.
const MAX_ROUGHNESS_LENGTH: f64 = 1e5;
/// A measured road that begins further off than this is probably in a survey's own distances.
const MAX_EXPECTED_START: f64 = 1000.0;

type FeatureReader = fn(&mut Reader, Fields, &Scope) -> Result<()>;

const TYPES: [(&str, FeatureReader); 5] = [
    ("slope", slope),
    ("bump", bump),
    ("iso-8608", roughness),
    ("csv", measured),
    ("patch", patch),
];

impl Reader<'_> {
    pub fn read_road(&mut self, instance: &Instance) -> Result<()> {
        let help = "each feature has a name, as in `[road.kerb]`";
        instance
            .node
            .entries()
            .map_err(|error| error.with_help(help))?;
        let Some(kind) = instance.node.get("type") else {
            return Err(instance
                .error("missing key `type`")
                .suggesting("", TYPES.map(|known| known.0)));
        };
        let add = kind.choice(instance.scope, "road type", &TYPES)?;
        let fields = keys::ROAD.variant_fields(instance.node, &kind.text(instance.scope)?)?;
        self.reject_if_planar(fields, &["bank", "y"])?;

        let extent = |road: &Road| (road.slope, road.layers.len(), road.patches.len());
        let before = extent(&self.model.road);
        add(self, fields, instance.scope)?;
        let road = &self.model.road;
        if road.has_tyres() && extent(road) != before {
            return Err(instance
                .error("this changes the road after a tyre has been put on it")
                .with_help("include the parts that hold the road before those that hold tyres"));
        }
        let added = road.layers[before.1..].iter();
        let tracks = added.flat_map(|layer| std::iter::once(&layer.left).chain(&layer.right));
        let points = tracks.map(|track| track.points.len()).sum();
        self.quotas.road_points.take(points, instance.place)
    }
}

/// `[from, to]`, where TOML's `inf` leaves an end open.
fn band(fields: Fields, key: &str, scope: &Scope) -> Result<Extent> {
    let Some(node) = fields.get(key) else {
        return Ok(Extent::ALL);
    };
    let end = |node: &Node| match node.value {
        Value::Float(end) if end.is_infinite() => Ok(end),
        _ => node.number(scope),
    };
    match node.list()? {
        [from, to] if end(from)? < end(to)? => Ok(Extent([end(from)?, end(to)?])),
        _ => Err(node.error("expected [from, to], the lesser first")),
    }
}

/// The curve through `points`, constant beyond its ends.
fn held_curve(points: &[[f64; 2]]) -> Option<Curve> {
    let (&[start, first], &[end, last]) = (points.first()?, points.last()?);
    Curve::new([&[[start - 1.0, first]], points, &[[end + 1.0, last]]].concat())
}

fn slope(reader: &mut Reader, fields: Fields, scope: &Scope) -> Result<()> {
    for (sum, key) in reader.model.road.slope.iter_mut().zip(["grade", "bank"]) {
        *sum += fields.number_or(key, 0.0, scope)?;
        if sum.abs() > 1.0 {
            let error = fields.require(key)?.error("this is steeper than 45°");
            return Err(error.with_help("give the rise for each metre: 0.1 is 10%"));
        }
    }
    Ok(())
}

fn bump(reader: &mut Reader, fields: Fields, scope: &Scope) -> Result<()> {
    type BumpShape = fn(f64, f64, f64) -> Profile;
    const SHAPES: [(&str, BumpShape); 2] = [("cosine", Profile::cosine), ("block", Profile::block)];
    let shape = fields.optional("shape", |node| node.choice(scope, "shape", &SHAPES))?;
    let left = shape.unwrap_or(SHAPES[0].1)(
        fields.require("x")?.number(scope)?,
        fields.require("length")?.positive(scope)?,
        fields.require("height")?.number(scope)?,
    );
    reader.model.road.layers.push(Layer {
        left,
        right: None,
        across: band(fields, "y", scope)?,
    });
    Ok(())
}

fn roughness(reader: &mut Reader, fields: Fields, scope: &Scope) -> Result<()> {
    let classes = [&CLASSES[..], &[("flat", 0.0)]].concat();
    let density = fields
        .require("class")?
        .choice(scope, "road class", &classes)?;
    let seed = fields.optional("seed", |node| node.integer(scope, 0..=i64::MAX))?;
    let length = fields.number_or("length", 2000.0, scope)?;
    if !(100.0..=MAX_ROUGHNESS_LENGTH).contains(&length) {
        let message =
            format!("expected 100 to {MAX_ROUGHNESS_LENGTH} m, after which the road repeats");
        return Err(fields.require("length")?.error(message));
    }
    let across = band(fields, "y", scope)?;
    if density > 0.0 {
        let [left, right] = rough_tracks(density, length, seed.unwrap_or(0).cast_unsigned());
        // A planar model lies between the tracks, whose mean is smoother than the class.
        let right = (!reader.model.planar).then_some(right);
        reader.model.road.layers.push(Layer {
            left,
            right,
            across,
        });
    }
    Ok(())
}

fn patch(reader: &mut Reader, fields: Fields, scope: &Scope) -> Result<()> {
    let friction = held_curve(&[[0.0, fields.require("friction")?.non_negative(scope)?]]);
    let (along, across) = (band(fields, "x", scope)?, band(fields, "y", scope)?);
    let patches = &mut reader.model.road.patches;
    patches.extend(friction.map(|friction| Patch {
        along,
        across,
        friction,
    }));
    Ok(())
}

/// The column of distances, and then one or two of heights.
fn choose_columns(table: &Columns, fields: Fields, scope: &Scope) -> Result<Vec<usize>> {
    if let Some(node) = fields.get("columns") {
        if !(2..=3).contains(&node.list()?.len()) {
            return Err(node.error("expected the names of x and z, or of x, left and right"));
        }
        return node
            .list()?
            .iter()
            .map(|name| table.require(&name.text(scope)?))
            .collect();
    }
    if !table.has_header() && (2..=3).contains(&table.headings().len()) {
        return Ok((0..table.headings().len()).collect());
    }
    let has_tracks = table.find("left")?.or(table.find("right")?).is_some();
    let names: &[&str] = if has_tracks {
        &["x", "left", "right"]
    } else {
        &["x", "z"]
    };
    let help = "a road has the columns x and z, or x, left and right; `columns` names others";
    let require = |name: &&str| table.require(name).map_err(|error| error.with_help(help));
    names.iter().map(require).collect()
}

fn measured(reader: &mut Reader, fields: Fields, scope: &Scope) -> Result<()> {
    let (road, loader) = (&mut reader.model.road, &mut *reader.loader);
    let (file, across) = (fields.require("file")?, band(fields, "y", scope)?);
    if file.text(scope)?.is_empty() {
        return Ok(());
    }
    let table = Columns::read(file, fields.get("encoding"), scope, loader)?;
    let columns = choose_columns(&table, fields, scope)?;
    let distances = table.increasing(columns[0], "m")?;
    let (first, place) = (distances[0], table.place(0, columns[0]));
    if distances.len() < 2 {
        return Err(Error::at(&place, "a road needs two or more rows"));
    }
    if first > MAX_EXPECTED_START && fields.get("x").is_none() {
        let warning = Error::at(&place, format!("this road is level until x = {first} m"));
        loader.warn(warning.with_help("`x = 0` in its section puts the first row at the origin"));
    }
    let shift = fields.number_or("x", first, scope)? - first;
    let against_x = |values: &[f64], datum: f64| -> Vec<[f64; 2]> {
        distances
            .iter()
            .zip(values)
            .map(|(x, value)| [x + shift, value - datum])
            .collect()
    };

    let heights = columns[1..]
        .iter()
        .map(|&column| table.numbers(column, "m"));
    let heights = heights.collect::<Result<Vec<_>>>()?;
    // Surveys give heights above sea level.
    let datum = heights.iter().map(|track| track[0]).sum::<f64>() / heights.len() as f64;
    let track = |heights: &Vec<f64>| Profile {
        points: against_x(heights, datum),
        repeats: false,
    };
    road.layers.push(Layer {
        left: track(&heights[0]),
        right: heights.get(1).map(track),
        across,
    });

    if let Some(column) = table.find("friction")? {
        let values = table.numbers(column, "1")?;
        if let Some(row) = values.iter().position(|&value| value < 0.0) {
            return Err(Error::at(
                &table.place(row, column),
                "friction cannot be under 0",
            ));
        }
        let friction = held_curve(&against_x(&values, 0.0));
        road.patches.extend(friction.map(|friction| Patch {
            along: Extent::ALL,
            across,
            friction,
        }));
    }
    Ok(())
}
