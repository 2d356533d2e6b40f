//! `hardloop schema`.

mod json;

use serde_json::json;

use super::Exit;
use hardloop_core::{
    input::{Error, Result},
    keys::KeyTable,
};
use hardloop_models::{flight, multibody};

const TABLES: [&[KeyTable]; 6] = [
    crate::keys::TABLES,
    hardloop_can::keys::TABLES,
    hardloop_core::keys::TABLES,
    hardloop_models::keys::TABLES,
    multibody::keys::TABLES,
    flight::keys::TABLES,
];

#[derive(Clone, Copy, clap::ValueEnum)]
enum FileKind {
    /// A rig file
    Rig,
    /// The model file of a mechanism
    Model,
    /// The model file of an aircraft
    Aircraft,
}

#[derive(clap::Args)]
#[command(
    after_help = "Save it with `hardloop schema rig > rig.schema.json`, and begin the rig file with \
                  the line `#:schema ./rig.schema.json`."
)]
pub(super) struct Arguments {
    /// The kind of file that it describes
    kind: FileKind,
}

pub(super) fn schema(arguments: &Arguments) -> Result<Exit> {
    // Few keys are required, because a rig may inherit them.
    let (title, root, required): (_, _, &[&str]) = match arguments.kind {
        FileKind::Rig => ("rig", crate::keys::RIG, &["format"]),
        FileKind::Model => ("model", multibody::keys::MECHANISM, &["format"]),
        FileKind::Aircraft => ("aircraft", flight::keys::AIRCRAFT, &["format", "type"]),
    };
    let tables: Vec<&KeyTable> = TABLES.into_iter().flatten().collect();
    let mut schema = json::schema(root.name, &tables).map_err(Error::new)?;
    schema["required"] = json!(required);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!(format!("hardloop {title} file"));
    super::print(format_args!("{schema:#}\n"))?;
    Ok(Exit::Success)
}
