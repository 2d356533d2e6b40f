//! DAVE-ML: NASA's files with their own check cases, and small files of ours.

use hardloop::input::Source;
use hardloop_models::flight::daveml::Model;

use crate::files::public_data;
use crate::support::{Folder, assert_near, hardloop};

#[test]
#[ignore = "needs HARDLOOP_TEST_DATA"]
fn every_check_case_of_nasas_files_passes() {
    let root = public_data("daveml");
    let refused = [
        ("twoD_ungridded.dml", "`ungriddedTableDef` is not supported"),
        ("threeD_ungridded.dml", "is not supported"),
        (
            "uncertain_correl_variables.dml",
            "expected 8 values for a grid of [8], found 9",
        ),
    ];
    for (folder, expected) in [("f16", 25), ("hl20", 25), ("examples", 109), ("bodies", 0)] {
        let mut passed = 0;
        for entry in std::fs::read_dir(format!("{root}/{folder}")).unwrap() {
            let path = entry.unwrap().path().display().to_string();
            let outcome = hardloop("daveml check", &[&path]);
            match refused.iter().find(|(name, _)| path.ends_with(name)) {
                Some((name, cause)) => outcome.assert(2, &[name, cause]),
                None => outcome.assert(0, &[]),
            }
            passed += outcome
                .out
                .lines()
                .filter(|line| line.starts_with("pass"))
                .count();
        }
        assert_eq!(passed, expected, "{folder}");
    }
}

/// A file with an input `x` and an output `y`.
fn file(y: &str, rest: &str) -> String {
    format!(
        "<DAVEfunc>\n<variableDef name='y' varID='y' units='m'>{y}</variableDef>\n\
         <variableDef name='x' varID='x' units='deg'/>\n{rest}</DAVEfunc>"
    )
}

fn calculation(math: &str) -> String {
    file(
        &format!("<calculation><math>{math}</math></calculation>"),
        "",
    )
}

fn table(attributes: &str, points: &str, values: &str) -> String {
    let input = format!("<independentVarPts varID='x' {attributes}>{points}</independentVarPts>");
    file(
        "",
        &format!(
            "<function>{input}<dependentVarPts varID='y'>{values}</dependentVarPts></function>"
        ),
    )
}

fn evaluate(text: &str, x: f64) -> (f64, bool) {
    let mut model =
        Model::compile(&Source::inline("a.dml", text), &mut crate::files::loader()).unwrap();
    model.set(model.find("x").unwrap(), x);
    let is_outside = model.evaluate(false);
    (model.get(model.find("y").unwrap()), is_outside)
}

#[test]
fn a_table_does_what_its_attributes_say() {
    for (attributes, x, expected) in [
        ("", 1.5, (25.0, false)),
        ("", 9.0, (40.0, true)),
        ("extrapolate='max'", 4.0, (50.0, false)),
        ("extrapolate='max'", -1.0, (0.0, true)),
        ("extrapolate='both' min='-1'", -3.0, (-20.0, true)),
        ("max='2'", 2.5, (30.0, true)),
        ("interpolate='floor'", 2.9, (20.0, false)),
        ("interpolate='floor'", 3.0, (40.0, false)),
        ("interpolate='ceiling'", 1.0, (20.0, false)),
        ("interpolate='ceiling'", 1.1, (40.0, false)),
        ("interpolate='discrete'", 0.6, (20.0, false)),
    ] {
        let found = evaluate(&table(attributes, "0, 1, 3", "0 <!-- 5 --> 20, 40"), x);
        assert_eq!(found, expected, "{attributes} at {x}");
    }
}

#[test]
fn no_value_never_becomes_a_plausible_one() {
    let is_positive = "<apply><gt/><ci>x</ci><cn>0</cn></apply>";
    let root = calculation(&format!(
        "<piecewise><piece><apply><root/><ci>x</ci></apply>{is_positive}</piece></piecewise>"
    ));
    assert_near("a piece", evaluate(&root, 4.0).0, 2.0, 0.0);
    assert!(evaluate(&root, -4.0).0.is_nan());
    let least = calculation("<apply><min/><ci>x</ci><cn>1</cn><cn>2</cn></apply>");
    for text in [least, calculation(is_positive), table("", "0 1", "5 6")] {
        assert!(evaluate(&text, f64::NAN).0.is_nan(), "{text}");
    }
}

#[test]
fn what_is_unsupported_or_wrong_is_refused_by_name() {
    let deep = format!(
        "{}<cn>1</cn>{}",
        "<apply><abs/>".repeat(50_000),
        "</apply>".repeat(50_000)
    );
    for (text, cause) in [
        (
            table("interpolate='cubicSpline'", "0 1", "0 1"),
            "a.dml:4:12: `interpolate=\"cubicSpline\"` is not supported",
        ),
        (table("", "0 1 2", "0 1"), "expected 3 values"),
        (
            table("", "0 2 1", "0 1 2"),
            "breakpoints must rise, but 1 follows 2",
        ),
        (table("", "0 1", "0 l"), "expected a number, found `l`"),
        (
            calculation("<apply><factorial/><ci>x</ci></apply>"),
            "the operator `factorial` is not supported",
        ),
        (
            calculation("<apply><root/><degree><cn>3</cn></degree><ci>x</ci></apply>"),
            "`degree` is not supported",
        ),
        (
            calculation("<apply><lt/><cn>1</cn><ci>x</ci><cn>2</cn></apply>"),
            "`lt` of 3 operand(s)",
        ),
        (
            calculation("<cn type='e-notation'>1<sep/>3</cn>"),
            "plain decimal",
        ),
        (calculation("<ci>X</ci>"), "did you mean `x`?"),
        (calculation("<ci>y</ci>"), "`y` depends on itself"),
        (calculation(&deep), "nested more than"),
        (file("<array/>", ""), "`array` is not supported"),
        (file("", "<variableDef varID='x'/>"), "`x` is defined twice"),
        (file("", "<function>"), "invalid XML"),
        ("<html/>".to_owned(), "this is not DAVE-ML"),
    ] {
        let error = Model::compile(&Source::inline("a.dml", &text), &mut crate::files::loader())
            .unwrap_err();
        assert!(
            error.to_string().contains(cause),
            "no `{cause}` in: {error}"
        );
    }
}

#[test]
fn a_check_case_that_fails_gives_status_1() {
    let folder = Folder::new();
    let check = |inputs: &str, feet: f64| {
        let case = format!(
            "<checkData><staticShot name='one'><checkInputs>{inputs}</checkInputs><checkOutputs><signal>\
             <signalName>y</signalName><signalUnits>ft</signalUnits><signalValue>{feet}</signalValue><tol>1e-6</tol>\
             </signal></checkOutputs></staticShot></checkData></DAVEfunc>"
        );
        let text = table("", "0 1", "0 0.6096").replace("</DAVEfunc>", &case);
        hardloop("daveml check", &[&folder.write("a.dml", &text)])
    };
    let half = "<signal><varID>x</varID><signalValue>0.5</signalValue></signal>";
    check(half, 1.0).assert(0, &[]);
    check(half, 1.00001).assert(1, &["a.dml:4:", "`y` is 1.0, and not 1.00001"]);
    check("", 0.0).assert(1, &["`y` is NaN"]);
}
