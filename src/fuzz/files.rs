//! Files that are read on their own.

use std::sync::Arc;

use super::accepted;
use hardloop_can::{Frame, Network, database::dbc, log::LogReader};
use hardloop_core::{
    input::{Columns, Node, Origin, Param, Scope, Source, replay},
    signal::{Span, unit},
};
use hardloop_models::flight::{daveml::Model, read_numbers};

pub(super) fn file(name: &str, bytes: &[u8]) -> Option<Arc<Source>> {
    accepted(Source::decode(name, Origin::File(name.into()), bytes))
}

/// Each column has a finite number or a gap for each row.
pub fn csv(bytes: &[u8]) -> bool {
    let Some(table) = file("a.csv", bytes).and_then(|it| accepted(Columns::parse(&it))) else {
        return false;
    };
    assert!(table.rows() > 0);
    for (column, heading) in table.headings().iter().enumerate() {
        accepted(table.require(&heading.name));
        accepted(table.increasing(column, "s"));
        if let Some(cells) = accepted(table.numbers_with_gaps(column, "")) {
            assert_eq!(cells.len(), table.rows());
            assert!(cells.iter().flatten().all(|cell| cell.is_finite()));
        }
    }
    true
}

pub fn daveml(bytes: &[u8]) -> bool {
    let checked = |source| accepted(Model::check(&source, &mut crate::built_in::loader()));
    let Some((mut model, _)) = file("a.dml", bytes).and_then(checked) else {
        return false;
    };
    for value in [0.5, -1e300, f64::NAN] {
        (0..model.variables().len()).for_each(|variable| model.set(variable, value));
        model.evaluate(value < 0.0);
    }
    true
}

/// Whatever loads can be decoded, encoded and played.
pub fn dbc(bytes: &[u8]) -> bool {
    let Some(source) = file("a.dbc", bytes) else {
        return false;
    };
    let mut loader = replay::loader(vec![Arc::clone(&source)]);
    let Some(database) = accepted(dbc::parse(&source, &mut loader)) else {
        return false;
    };
    for message in database.messages() {
        let data = &bytes[..message.length.min(bytes.len())];
        let Some(frame) = Frame::new(message.id, message.format, data) else {
            continue;
        };
        for (signal, value) in message.decode(&frame) {
            assert!(signal.codec.exact_raw(value).raw <= signal.codec.field.max_raw());
        }
        message.encode(&vec![Some(1); message.signals.len()]);
        message.likely_counter();
    }
    let [rest_bus, listener] = [
        "dbc = 'a.dbc'\nrest_bus = { ecu = [], every = '2ms' }",
        "dbc = 'a.dbc'\nreceive.'*'.timeout = '3ms'",
    ]
    .map(|text| Node::parse(&Source::inline("rig.toml", text)).unwrap());
    let (mut network, scope) = (Network::new(Span::from_millis(1)), Scope::new());
    if accepted(network.add_bus("a", &rest_bus, &scope, &mut loader)).is_some() {
        accepted(network.join("a", "ecu", &listener, &scope, &mut loader));
        for _ in 0..8 {
            network.begin_step(|_| ());
            network.end_step(0);
        }
    }
    true
}

/// An expression, a text with expressions in it, a time or a unit.
pub fn expression(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let place = Source::inline("a.toml", &text).place(0..text.len());
    let mut scope = Scope::new();
    scope.set("x", Param::Number(2.0));
    let is_text = accepted(scope.interpolate(&text, &place)).is_some_and(|it| it != text);
    let span = text.parse::<Span>().ok();
    if let Some(span) = span {
        assert!(
            span.is_zero() || span.whole_steps(span) == Some(1),
            "{span}"
        );
    }
    let is_unit = unit::conversion(&text, "m/s").is_some();
    accepted(scope.evaluate(&text, &place)).is_some() || is_text || span.is_some() || is_unit
}

/// An archive; and a description, with what follows a NUL as the build description.
#[cfg(feature = "fmu")]
pub fn fmu(bytes: &[u8]) -> bool {
    use std::io::{Cursor, Write};

    use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut packed = ZipWriter::new(Cursor::new(Vec::new()));
    let names = ["modelDescription.xml", "sources/buildDescription.xml"];
    for (name, text) in names.into_iter().zip(bytes.split(|&byte| byte == 0)) {
        packed.start_file(name, options).unwrap();
        packed.write_all(text).unwrap();
    }
    let lists = |archive| {
        let listing = accepted(hardloop_models::fmu::Listing::from_bytes("a.fmu", archive));
        listing.map(|it| (it.to_text(true), it.to_json())).is_some()
    };
    lists(bytes.to_vec()) | lists(packed.finish().unwrap().into_inner())
}

/// Each frame round-trips through a candump line.
pub fn log(bytes: &[u8]) -> bool {
    let read = LogReader::new("a.log", bytes, None)
        .unwrap()
        .for_each(|record| {
            let (line, mut again) = (format!("(1.0) can0 {}", record.frame), None);
            let reader = LogReader::new("b.log", line.as_bytes(), None).unwrap();
            let reread = reader.for_each(|record| {
                again = Some(record.frame);
                Ok(())
            });
            assert_eq!((reread.is_ok(), again), (true, Some(record.frame)));
            Ok(())
        });
    accepted(read).is_some()
}

/// One file of the F-16's tables.
pub fn tables(bytes: &[u8]) -> bool {
    let loader = &mut replay::loader(file("a.dat", bytes).into_iter().collect());
    let numbers = accepted(read_numbers("a.dat".as_ref(), &[2, 3], loader));
    numbers
        .inspect(|numbers| assert_eq!(numbers.len(), 6))
        .is_some()
}
