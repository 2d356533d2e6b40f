use proptest::prelude::*;

use super::*;

fn value(text: &str, values: &[f64]) -> f64 {
    Expression::compile(text).unwrap().evaluate(values)
}

#[test]
fn operators_bind_as_in_mathematics() {
    for (text, expected) in [
        ("1 + 2 * 3 - 4 / 8", 6.5),
        ("-2^2", -4.0),
        ("2^3^2", 512.0),
        ("2**-1", 0.5),
        ("10 - 3 - 2", 5.0),
        ("-1 % 4", 3.0),
        ("1 < 2 and not 3 <= 2 or false", 1.0),
        ("if(1 == 2, 5, clamp(7, 0, 6))", 6.0),
        ("max(1, 5, 3) + min(2, .5e1)", 7.0),
        ("degrees(atan2(1, 0)) + cos(pi)", 89.0),
        ("sign(0) + 1_000", 1000.0),
    ] {
        assert_eq!(value(text, &[]), expected, "{text}");
    }
}

#[test]
fn nan_is_never_hidden() {
    for text in [
        "x > 0",
        "min(x, 1)",
        "max(1, x)",
        "if(x, 1, 2)",
        "not x",
        "x^0",
    ] {
        assert!(value(text, &[f64::NAN]).is_nan(), "{text}");
    }
    assert_eq!(value("if(x > 0, 1 / x, 7)", &[0.0]), 7.0);
}

#[test]
fn mistakes_are_refused() {
    let deep = format!("{}1{}", "(".repeat(5000), ")".repeat(5000));
    let wide = format!("{}1{}", "1+(".repeat(20), ")".repeat(20));
    for text in [
        "",
        "1 +",
        "(1",
        "1 2",
        "sin(1, 2)",
        "1 < 2 < 3",
        "a = 1",
        &deep,
        &wide,
    ] {
        assert!(Expression::compile(text).is_err(), "{text}");
    }
}

fn tree() -> impl Strategy<Value = (String, f64)> {
    let leaf = (1..100_u8).prop_map(|n| (n.to_string(), f64::from(n)));
    leaf.prop_recursive(5, 32, 2, |inner| {
        (inner.clone(), 0..4, inner).prop_map(|((a, x), op, (b, y))| match op {
            0 => (format!("({a} + {b})"), x + y),
            1 => (format!("({a} - {b})"), x - y),
            2 => (format!("({a} * -{b})"), x * -y),
            _ => (
                format!("if({a} < 50, {b}, 1)"),
                if x < 50.0 { y } else { 1.0 },
            ),
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn agrees_with_rust((text, expected) in tree()) {
        prop_assert_eq!(value(&text, &[]), expected);
    }

    #[test]
    fn no_text_panics(text in "[-+*/^(),.<=> a1e²]{0,12}") {
        if let Ok(expression) = Expression::compile(&text) {
            let ones = vec![1.0; expression.variables().len()];
            let by_index = expression.evaluate_with(|_| 1.0);
            prop_assert_eq!(expression.evaluate(&ones).to_bits(), by_index.to_bits());
        }
    }
}

#[test]
fn long_lists_reduce_to_the_plain_result() {
    for count in [1, 2, 8, 9, 64, 65, 73, 1000] {
        let list = (1..=count)
            .map(|k| format!("{k} * x"))
            .collect::<Vec<_>>()
            .join(", ");
        let n = f64::from(count);
        let results =
            ["sum", "mean", "min", "max"].map(|it| value(&format!("{it}({list})"), &[2.0]));
        assert_eq!(results, [n * (n + 1.0), n + 1.0, 2.0, 2.0 * n]);
    }
}

#[test]
fn constants_are_folded_and_equal_parts_computed_once() {
    let text = "sin(x * (2 + 3)) + sin(x * 5) * if(1 < 2, 1, exp(x))";
    let expression = Expression::compile(text).unwrap();
    assert_eq!(expression.evaluate(&[0.3]), 2.0 * 1.5_f64.sin());
    let with_sine_once = Expression::compile("sin(x * 5) * 1").unwrap();
    assert_eq!(
        expression.program.operations(),
        with_sine_once.program.operations() + 1
    );
}

/// `x y` between its breakpoints, as a bilinear table is.
struct Product;

impl Table for Product {
    fn axes(&self) -> usize {
        2
    }

    fn at(&self, [x, y, _]: [f64; 3], slopes: u8) -> f64 {
        [x * y, y, x, 1.0][usize::from(slopes)]
    }
}

/// Formulas of `x`, `y` and `z` that use every operation, inside its domain.
fn formula() -> impl Strategy<Value = String> {
    const FORMS: [&str; 34] = [
        "(A + B)",
        "(A - B)",
        "(A * B)",
        "(A / (2 + B^2))",
        "(-A)",
        "(A)^3",
        "(1 + (A)^2)^tanh(B)",
        "(A % (3 + sin(B)))",
        "abs(A)",
        "sign(A) * B",
        "sqrt(1 + (A)^2)",
        "exp(sin(A))",
        "ln(2 + cos(A))",
        "log10(3 + sin(A))",
        "tan(tanh(A))",
        "asin(0.9 * sin(A))",
        "acos(0.9 * cos(A))",
        "atan(A)",
        "(floor(A) + ceil(B) * round(A))",
        "radians(A)",
        "degrees(A) / 50",
        "atan2(A, 1.5 + sin(B))",
        "hypot(A, 1 + B)",
        "min(A, B)",
        "max(A, B)",
        "clamp(A, -0.5, B)",
        "clamp(0.1, A, 2)",
        "if(A > B, A * B, -B)",
        "mean(A, B, x)",
        "if(A > 0 and not B < 0, sqrt(A), B)",
        "sum(A, B, A)",
        "(A * A + A)",
        "if(1, A, B)",
        "table(A, B)",
    ];
    let leaf = prop::sample::select(&["x", "y", "z", "0.7", "2"][..]).prop_map(str::to_owned);
    leaf.prop_recursive(4, 24, 2, |inner| {
        (prop::sample::select(&FORMS[..]), inner.clone(), inner).prop_map(|(form, a, b)| {
            form.replace('A', &format!("({a})"))
                .replace('B', &format!("({b})"))
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: prop::test_runner::RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn derivatives_agree_with_finite_differences(
        text in formula(),
        point in [-1.5..1.5, -1.5..1.5, -1.5..1.5],
    ) {
        let mut graph = Graph::default();
        graph.add_table(std::sync::Arc::new(Product));
        let [x, y, z, dx, dy, dz] = [(); 6].map(|()| graph.variable());
        let axis_of = |name: &String| usize::from(name.as_bytes()[0] - b'x');
        let expression = Expression::compile_with_tables(&text, &|_| Some((0, 2))).unwrap();
        let axes: Vec<usize> = expression.variables().iter().map(axis_of).collect();
        let terms: Vec<Term> = axes.iter().map(|&axis| [x, y, z][axis]).collect();
        let term = expression.add_to(&mut graph, &terms);
        let mut roots = vec![term, graph.tangents(&[term], &[(x, dx), (y, dy), (z, dz)])[0]];
        let gradient = graph.sparse_jacobian(&[term], &[x, y, z]).remove(0);
        roots.extend(gradient.iter().map(|entry| entry.1));

        let mut compiler = Compiler::default();
        let variables = [x, y, z, dx, dy, dz].map(|it| compiler.register(&graph, it));
        let (program, results) = compiler.compile(&graph, &roots, &[]);
        let mut registers = compiler.into_registers();
        for axis in 0..3 {
            let mut run = |offset: f64| {
                for k in 0..3 {
                    let unit = f64::from(k == axis);
                    registers[variables[k]] = point[k] + offset * unit;
                    registers[variables[3 + k]] = unit;
                }
                program.run(&mut registers);
                results.iter().map(|&it| registers[it]).collect::<Vec<f64>>()
            };
            let (here, above, below) = (run(0.0), run(1e-6)[0], run(-1e-6)[0]);
            let entry = gradient.iter().position(|entry| entry.0 == axis);
            let expected = (above - below) / 2e-6;
            for slope in [here[1], entry.map_or(0.0, |entry| here[2 + entry])] {
                let bound = 1e-6 * (1.0 + expected.abs() + here[0].abs());
                prop_assert!((slope - expected).abs() < bound, "{slope} for {expected}");
            }
            if !expression.has_table() {
                let alone = expression.evaluate_with(|index| point[axes[index]]);
                prop_assert!((alone - here[0]).abs() <= 1e-12 * (1.0 + alone.abs()));
            }
        }
    }
}

#[test]
fn units_are_judged_only_where_every_factor_has_one() {
    let judge = |text: &str, wanted: &str| {
        let units = [
            ("i", "A"),
            ("r", "mohm"),
            ("l", "mH"),
            ("v", "V"),
            ("hot", "degC"),
            ("cold", "K"),
            ("c", "J/(kg*K)"),
            ("m", "kg"),
            ("p", "W"),
            ("a", "deg"),
            ("q", "Ah"),
            ("k", ""),
            ("f", "Hz"),
        ];
        let unit =
            |name: &String| Inferred::declared(units.iter().find(|it| it.0 == name).unwrap().1);
        let expression = Expression::compile(text).unwrap();
        let variables: Vec<_> = expression.variables().iter().map(unit).collect();
        let found = expression.dimension(&variables, &[]).ok()?;
        let conversion = found.conversion_to(&Inferred::declared(wanted).per_second())?;
        Some(conversion.scale)
    };
    assert_eq!(judge("-r * i / l", "A"), Some(1.0));
    assert_eq!(judge("p / (m * c) * exp(k)", "degC"), Some(1.0));
    assert_eq!(judge("sqrt(p^2) / v", "A*s"), Some(1.0));
    assert_eq!(judge("i / q", "1"), Some(1.0 / 3600.0));
    assert_eq!(judge("-0.5 * i / (3600 * q)", "1"), Some(1.0));
    assert_eq!(judge("-0.5 * i / q", "1"), Some(1.0 / 3600.0));
    assert_eq!(judge("f", "rad"), Some(std::f64::consts::TAU));
    assert_eq!(judge("2 * pi * f", "rad"), Some(1.0));
    for lenient in [
        "k * v",
        "2 * v",
        "sin(radians(a))",
        "(hot + 273.15 - cold) * k",
    ] {
        assert_eq!(judge(lenient, "m"), Some(1.0), "{lenient}");
    }
    for wrong in [
        "v",
        "k * (v - i)",
        "k * (v - r * i)",
        "k * (hot - cold)",
        "sin(a)",
        "k * hot^4",
    ] {
        assert_eq!(judge(wrong, "m"), None, "{wrong}");
    }
}
