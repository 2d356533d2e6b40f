//! What came of a request, kept for another thread to put into words.

use serde_json::{Value, json};

use super::client::Outcome;
use super::failure::Failure;
use super::{Request, dtc, hex};

/// A response, or the failure that came in its place. Only making one allocates.
#[derive(Clone, Debug)]
pub struct Answer {
    pub(super) failure: Option<Failure>,
    response: Vec<u8>,
    pending: u64,
    elapsed_ns: u64,
}

impl Answer {
    /// Room for a response of this many bytes.
    pub fn with_room(length: usize) -> Self {
        // Filling it takes the page faults now.
        let mut response = vec![u8::MAX; length];
        response.clear();
        Self {
            failure: None,
            response,
            pending: 0,
            elapsed_ns: 0,
        }
    }

    pub(super) fn keep(&mut self, outcome: Outcome<'_>) {
        let length = outcome.response.len().min(self.response.capacity());
        self.response.clear();
        self.response.extend_from_slice(&outcome.response[..length]);
        (self.failure, self.pending, self.elapsed_ns) =
            (outcome.failure, outcome.pending, outcome.elapsed_ns);
    }

    pub(super) fn outcome(&self) -> Outcome<'_> {
        Outcome {
            failure: self.failure,
            response: &self.response,
            pending: self.pending,
            elapsed_ns: self.elapsed_ns,
        }
    }

    /// What was read, or what went wrong.
    pub(super) fn words(&self, request: &Request) -> String {
        match self.failure {
            Some(failure @ Failure::WrongResponse(_)) => {
                format!("{failure}: {}", hex::shown(&self.response))
            }
            Some(failure) => failure.to_string(),
            None if request.lists_codes => dtc::shown(request.data(&self.response)),
            None => hex::shown(request.data(&self.response)),
        }
    }

    /// The fields of the control socket's reply.
    pub fn to_json(&self, request: &Request) -> Value {
        let mut fields = json!({
            "request": hex::spelt(&request.bytes),
            "response": hex::spelt(&self.response),
            "pending": self.pending,
            "elapsed_s": self.elapsed_ns as f64 / 1e9,
        });
        let data = request.data(&self.response);
        match self.failure {
            Some(failure) => {
                fields["failure"] =
                    json!({ "name": failure.name(), "message": self.words(request) });
                if let Failure::Negative(code) = failure {
                    fields["failure"]["code"] = code.into();
                }
            }
            None if request.lists_codes => {
                let records = dtc::records(data).map(|(code, status)| {
                    json!({ "code": code.to_string(), "status": status, "flags": dtc::flags(status) })
                });
                fields["dtcs"] = records.collect();
            }
            None => {
                fields["data"] = hex::spelt(data).into();
                if let Some(text) = hex::text(data) {
                    fields["text"] = text.into();
                }
            }
        }
        fields
    }
}
