use hardloop_core::input::{Node, Source, replay};
use proptest::prelude::*;

use super::*;
use crate::keys::TABLE_DATA;

fn read(keys: &str, csv: &str) -> Result<LookupTable> {
    let node = Node::parse(&Source::inline("a.toml", keys))?;
    let fields = node.fields(&[TABLE_DATA.names(), vec!["unit"]].concat())?;
    let mut loader = replay::loader(vec![Source::inline("a.csv", csv)]);
    LookupTable::read("z", fields, &Scope::new(), &mut loader)
}

fn from_csv(csv: &str) -> Result<LookupTable> {
    read("file = 'a.csv'", csv)
}

#[test]
fn a_slope_is_zero_beyond_an_end_and_the_inner_one_at_it() {
    for at in ["[0, 1, 2]", "[0, 1, 2.5]"] {
        let table = read(&format!("at = {at}\nvalues = [1, 3, 0]"), "").unwrap();
        let end = table.axes[0].points[2];
        let slopes = [-0.1, 0.0, 1.0, end, end + 0.1].map(|x| table.at([x, 0.0, 0.0], 1));
        let last = -3.0 / (end - 1.0);
        assert_eq!(slopes, [0.0, 2.0, last, last, 0.0]);
        let held = [f64::NEG_INFINITY, f64::INFINITY].map(|x| table.at([x, f64::NAN, 0.0], 0));
        assert_eq!(held, [1.0, 0.0]);
    }
}

#[test]
fn nan_on_any_axis_gives_nan() {
    let keys = "at = [0, 1]\nsecond_at = [5]\nthird_at = [0, 1, 4]\n\
                values = [[[1, 2, 3]], [[4, 5, 6]]]";
    let table = read(keys, "").unwrap();
    assert_eq!(table.at([0.5, 9.0, 1.0], 0), 3.5);
    for (axis, slopes) in (0..3).flat_map(|axis| (0..8).map(move |slopes| (axis, slopes))) {
        let mut point = [0.5; 3];
        point[axis] = f64::NAN;
        assert!(table.at(point, slopes).is_nan());
    }
}

#[test]
fn every_layout_of_a_file_gives_the_same_map() {
    for csv in [
        "x,y,z\n0,10,1\n0,20,2\n0,40,3\n0.5,10,4\n0.5,20,5\n0.5,40,6\n",
        "0.5,40,6\n0,10,1\n0.5,20,5\n-0,40,3\n0.5,10,4\n0,20,2\n",
        ",x,y,z\n0,0,10,1\n1,0,20,2\n2,0,40,3\n3,0.5,10,4\n4,0.5,20,5\n5,0.5,40,6\n",
        ",10,20,40\n0,1,2,3\n0.5,4,5,6\n",
        "Map;;;\n\nx \\ y;40;20;10\n0,5;6;5;4\n0;3;2;1\n",
        ",,speed,,\n,load,10,20,40\n,0,1,2,3\n,0.5,4,5,6\n",
        "\t10\t20\t40\n0\t1\t2\t3\n0.5\t4\t5\t6\n",
    ] {
        let table = from_csv(csv).unwrap();
        let axes: Vec<_> = table.axes.iter().map(|axis| &axis.points[..]).collect();
        assert_eq!(axes, [&[0.0, 0.5][..], &[10.0, 20.0, 40.0]], "{csv}");
        assert_eq!(table.values, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0], "{csv}");
    }
}

#[test]
fn named_columns_keep_their_units() {
    let csv = "note,ocv [mV],soc [%]\nfull,4200,100\nempty,3000,0\n";
    let keys = "file = 'a.csv'\ncolumns = ['soc', 'ocv']";
    let own = read(keys, csv).unwrap();
    assert_eq!((own.unit(), own.axis_unit(0)), ("mV", "%"));
    let converted = read(&format!("{keys}\nunit = 'V'"), csv).unwrap();
    assert!((converted.at([50.0, 0.0, 0.0], 0) - 3.6).abs() < 1e-12);
    let grid = from_csv("soc [%] \\ T (degC),0,25\n0,3,3\n100,4,4\n").unwrap();
    assert_eq!([grid.axis_unit(0), grid.axis_unit(1)], ["%", "degC"]);
}

#[test]
fn a_mistake_in_a_file_has_its_line_and_cause() {
    for (csv, line, cause) in [
        ("x,y\n0,1\n1,2\n0,3\n", 4, "`x` = 0 is on line 2 too"),
        ("x,y,z\n0,0,1\n1,0,2\n1,1,3\n", 3, "point `x` = 0, `y` = 1"),
        ("x,y,z\n0,0,1\n0,1,2\n1,0,3\n", 4, "point `x` = 1, `y` = 1"),
        ("x,y,z\n,0,1\n0,1,2\n1,0,3\n", 2, "found nothing"),
        (",1,2\n0,1,2\n1,3\n2,5,6\n", 3, "found nothing"),
        (",1,1\n0,1,2\n1,3,4\n", 1, "breakpoint 1 is at line 1"),
        (",1,2\n0,1,2\n0,3,4\n", 3, "breakpoint 0 is at line 2"),
        ("0,1,2\n5,3,4\n6,7,8\n", 2, "a grid of 3 by 3"),
        ("Z,x\n3,0\n4,1\n", 1, "has the table's own name"),
        ("x,y,note\n0,3,empty\n1,4,full\n", 2, "found `empty`"),
        ("a,b,c,d,e\n1,2,3,4,5\n", 1, "5 column(s)"),
    ] {
        let error = from_csv(csv).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
        assert_eq!(error.place().unwrap().line(), line, "{error}");
    }
}

fn axis() -> impl Strategy<Value = Vec<f64>> {
    let uneven = prop::collection::btree_set(-40..40, 2..6);
    let even = (2..9).prop_map(|count| (0..count).map(|k| f64::from(k) * 0.7 - 2.0).collect());
    let uneven = uneven.prop_map(|set| set.into_iter().map(|k| f64::from(k) / 10.0).collect());
    prop_oneof![even, uneven]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// A product of curves is interpolated as the product of the interpolated curves.
    #[test]
    fn a_product_of_curves_and_its_slopes_are_exact(
        axes in prop::collection::vec(axis(), 1..=3),
        point in prop::array::uniform3(-4.5..4.5),
        slopes in 0..8_u8,
    ) {
        let curve = |axis: usize, x: f64| (x + axis as f64).sin();
        let (mut rows, mut expected) = (vec![(String::new(), 1.0)], 1.0);
        for (axis, points) in axes.iter().enumerate() {
            let extend = |x: f64| {
                rows.iter().map(move |(row, value)| (format!("{row}{x},"), value * curve(axis, x)))
            };
            rows = points.iter().rev().flat_map(|&x| extend(x)).collect();
            let x = f64::clamp(point[axis], points[0], points[points.len() - 1]);
            let &[a, b] = points.array_windows().find(|[_, b]| x <= *b).unwrap();
            let slope = (curve(axis, b) - curve(axis, a)) / (b - a);
            expected *= match slopes >> axis & 1 {
                0 => curve(axis, a) + slope * (x - a),
                _ => slope * f64::from(x == point[axis]),
            };
        }
        let csv: String = rows.iter().map(|(row, value)| format!("{row}{value}\n")).collect();
        prop_assert!((from_csv(&csv).unwrap().at(point, slopes) - expected).abs() < 1e-11);
    }
}
