use proptest::prelude::*;

use super::*;

fn table(text: &str) -> Result<Columns> {
    Columns::parse(&Source::inline("a.csv", text))
}

fn heights(text: &str) -> Result<Vec<f64>> {
    let table = table(text)?;
    table.increasing(table.require("x")?, "m")?;
    table.numbers(table.require("z")?, "m")
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_numbers() {
    for text in [
        "x,z\n0,-0.5\n1,1250.25\n",
        "x,z\r\n0,-0.5\r\n1,1250.25",
        "X ; Z\n0;-0,5\n1;1250,25\n;\n;\n",
        "x;z;\n0;−0,5;\n1;1.250,25;\n",
        "x\tz\n0\t-0,5\n\n1\t1\u{a0}250,25\n",
        "sep=;\nx;z\n0;-5E-1\n1;1,25025E+03\n",
        "\"x\",\"z\"\n\"0\",\"-0,5\"\n\"1\",\"1250,25\"\n",
        "x,z\n0,-0.5\n1,\"1,250.25\"\n",
        "Survey of 3 May,\nRate,100\n,\nx,z\n0,-0.5\n1,1250.25\n",
        "Survey, north lane\n\nx;z\n0;-0,5\n1;1250,25\n",
        "x [m],z (mm)\n0,-500\n1,1250250\n",
        "x [m] z (mm)\n0 -500\n1 1250250\n",
        "x z\n[m] [mm]\n0 -500\n1 1250250\n",
        "x,z,note\n0,-0.5,\n1,1250.25,\n",
        "x,z\nm,mm\n0,-500\n1,1250250\n",
        "x,z\n#m,mm\n0,-500\n1,1250250\n",
        "# x z\n# m mm\n0 -500\n1 1250250\n",
        "x;z\n# units: m;mm\n0;-500\n1;1250250\n",
        "x z\n# Units: m mm\n0 -500\n1 1250250\n",
        "x,z\n# measured in May, by hand\n0,-0.5\n1,1250.25\n",
        "x z note\n0 -0.5\n1 1250.25 kerb\n",
        "# made by a script\n# x z\n0   -0.5\n# a note\n1 1250.25\n",
        "note,z,x\n\"a, \"\"b\"\"\nc\",-0.5,0\n,1250.25,1\n",
        ",x,z\n0,0,-0.5\n1,1,1250.25\n",
        ",,\n,x,z\n,0,-0.5\n,1,1250.25\n",
    ] {
        assert_eq!(heights(text).expect(text), [-0.5, 1250.25], "{text}");
    }
}

#[test]
fn the_rest_of_the_file_decides_what_three_digits_after_a_mark_mean() {
    assert_eq!(heights("x;z\n0;1,250\n1;2\n").unwrap()[0], 1.25);
    assert_eq!(heights("x,z\n0,1.250\n1,2\n").unwrap()[0], 1.25);
    assert_eq!(heights("x;z\n0;1.250\n0.5;2\n").unwrap()[0], 1.25);
    assert_eq!(heights("x;z\n0;1.250\n0,5;2\n").unwrap()[0], 1250.0);
    assert_eq!(heights("x,z\n0,\"1,250\"\n0.5,2\n").unwrap()[0], 1250.0);
}

#[test]
fn a_file_with_no_header_has_numbered_columns_and_gaps_are_kept() {
    let table = table("A title\n1,2\n3,\n5,NaN\n").unwrap();
    assert!(!table.has_header());
    assert!(
        !self::table("# Measured road (May)\n0 0\n1 2\n")
            .unwrap()
            .has_header()
    );
    let second = table.require("2").unwrap();
    assert_eq!(
        table.numbers_with_gaps(second, "").unwrap(),
        [Some(2.0), None, None]
    );
}

#[test]
fn the_time_is_found_by_its_name_or_its_unit_and_is_never_guessed() {
    let seconds = |header: &str| {
        let table = table(&format!("{header}\n0,0\n1,20\n"))?;
        table.increasing(table.time(&Loader::new())?, "s")
    };
    for (header, expected) in [
        ("n,time_ms", 0.02),
        ("n,Time/ms", 0.02),
        ("n,Time / ms", 0.02),
        ("n,t_s", 20.0),
        ("N,TIME [MS]", 0.02),
        ("n,Timestamp", 20.0),
        ("n,Zeit [ms]", 0.02),
        ("Time,t", 20.0),
        ("time_ms,time", 20.0),
        ("stamp_us,n", 1e-6),
        ("t_min,n", 60.0),
        ("Time,v\n#ms,km/h", 0.001),
        ("n,Time\n#counts,ms", 0.02),
        ("#Time,v\n#[ms],[km/h]", 0.001),
        ("ms,km/h\nTime,v", 0.001),
    ] {
        assert_eq!(seconds(header).expect(header), [0.0, expected], "{header}");
    }
    let error = seconds("sample,v").unwrap_err().to_string();
    assert!(error.contains("`time = \"sample\"`"), "{error}");
}

#[test]
fn a_separator_at_the_end_of_each_line_makes_no_column() {
    assert_eq!(
        table("t,speed,\n0,0,\n0.5,12.5,\n")
            .unwrap()
            .headings()
            .len(),
        2
    );
}

#[test]
fn a_mistake_is_reported_at_its_cell() {
    for (text, expected) in [
        ("", "a.csv:1:1: this file has no row of numbers"),
        ("x,z\n", "a.csv:1:1: this file has no row of numbers"),
        (
            "x,z\n0,1\n1,l\n",
            "a.csv:3:3: expected a number in the column `z`, found `l`",
        ),
        (
            "x,z\nO,1\n1,1\n2,1\n",
            "a.csv:2:1: expected a number in the column `x`",
        ),
        (
            "x,z\n0,1\n#REF!,1\n",
            "a.csv:3:1: expected a number in the column `x`",
        ),
        (
            "x,z\n0,1\n1\n",
            "a.csv:3:2: expected a number in the column `z`, found nothing",
        ),
        ("x,z\n0,1\n1,1e999\n", "a.csv:3:3: expected a number"),
        (
            "x,z\n0,1\n0,2\n",
            "a.csv:3:1: the column `x` must rise, but 0 follows 0",
        ),
        (
            "x,z\n0,1\n0,5,2\n",
            "a.csv:3:5: this row has 3 cells, and the header 2",
        ),
        (
            "x a z\n0 1 2\n0.5   4\n1 5 6\n",
            "a.csv:3:1: this row has 2 of 3 cells",
        ),
        ("x,Force, front,z\n0,1,2\n", "a.csv:1:16: this header has 4"),
        ("x wheel speed z\n0 1 2 \n", "a.csv:1:15: this header has 4"),
        (
            "x,z,z\n0,1,2\n",
            "a.csv:1:5: there are two columns named `z`",
        ),
        ("x,z [s]\n0,1\n", "a.csv:1:3: the column `z` is in `s`"),
        ("x,z\n0,1\n1,\"1\"2\n", "a.csv:3:3: expected a number"),
        ("x,y\n0,1\n", "a.csv:1:1: there is no column `z`"),
        ("x,z\n0,1\n1,\"2\n", "a.csv:3:3: this quote is never closed"),
    ] {
        let error = heights(text).expect_err(text).to_string();
        assert!(error.starts_with(expected), "{text:?} gave {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn numbers_come_back_exactly(
        values in prop::collection::vec(-1e6..1e6_f64, 1..20),
        (separator, mark) in prop::sample::select(&[(",", "."), (";", ","), ("\t", ","), (" ", ".")][..]),
    ) {
        let rows = values.iter().enumerate().map(|(k, z)| format!("{k}{separator}{z}\n"));
        let text = format!("x{separator}z\n{}", rows.collect::<String>().replace('.', mark));
        prop_assert_eq!(heights(&text).unwrap(), values);
    }

    #[test]
    fn no_text_causes_a_panic(text in "[xz0-9,;.\"#é \t\n-]{0,40}") {
        if let Ok(table) = table(&text) {
            prop_assert!(table.rows() > 0);
            for column in 0..table.headings().len() {
                if let Ok(cells) = table.numbers_with_gaps(column, "") {
                    prop_assert_eq!(cells.len(), table.rows());
                }
            }
        }
    }
}

#[test]
fn a_first_column_in_seconds_is_the_time_whatever_another_is_called() {
    for header in [
        "Laufzeit [s],Tempo",
        "Zeit_rel [s],Tempo [km/h]",
        "x_s,seconds",
    ] {
        let table = table(&format!("{header}\n0,0\n1,60\n")).unwrap();
        assert_eq!(table.time(&Loader::new()).unwrap(), 0, "{header}");
    }
}
