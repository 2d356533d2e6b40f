//! Reading a browser's request.

use serde::de::DeserializeOwned;
use serde_json::Value;

use hardloop_core::input::{Error, Result};

pub(super) fn parse<T: DeserializeOwned>(request: Value) -> Result<T> {
    serde_json::from_value(request)
        .map_err(|cause| Error::new(format!("this is not a request: {cause}")))
}
