//! The result of a request, kept for another thread to format.

use serde_json::{Value, json};

use super::client::ResultView;
use super::failure::RequestFailure;
use super::{Request, dtc, hex};

/// A response, or the failure that came in its place. Only making one allocates.
#[derive(Clone, Debug)]
pub struct RequestResult {
    pub(super) failure: Option<RequestFailure>,
    response: Vec<u8>,
    pending: u64,
    elapsed_ns: u64,
}

impl RequestResult {
    /// An empty result with the capacity for a response of this many bytes.
    pub fn with_capacity(length: usize) -> Self {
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

    pub(super) fn set(&mut self, outcome: ResultView<'_>) {
        let length = outcome.response.len().min(self.response.capacity());
        self.response.clear();
        self.response.extend_from_slice(&outcome.response[..length]);
        (self.failure, self.pending, self.elapsed_ns) =
            (outcome.failure, outcome.pending, outcome.elapsed_ns);
    }

    pub(super) fn outcome(&self) -> ResultView<'_> {
        ResultView {
            failure: self.failure,
            response: &self.response,
            pending: self.pending,
            elapsed_ns: self.elapsed_ns,
        }
    }

    /// What was read, or what went wrong.
    pub(super) fn describe(&self, request: &Request) -> String {
        match self.failure {
            Some(failure @ RequestFailure::WrongResponse(_)) => {
                format!("{failure}: {}", hex::display(&self.response))
            }
            Some(failure) => failure.to_string(),
            None if request.lists_dtcs => dtc::display(request.data(&self.response)),
            None => hex::display(request.data(&self.response)),
        }
    }

    /// The fields of the control socket's reply.
    pub fn to_json(&self, request: &Request) -> Value {
        let mut fields = json!({
            "request": hex::format(&request.bytes),
            "response": hex::format(&self.response),
            "pending": self.pending,
            "elapsed_s": self.elapsed_ns as f64 / 1e9,
        });
        let data = request.data(&self.response);
        match self.failure {
            Some(failure) => {
                fields["failure"] =
                    json!({ "name": failure.name(), "message": self.describe(request) });
                if let RequestFailure::Negative(code) = failure {
                    fields["failure"]["code"] = code.into();
                }
            }
            None if request.lists_dtcs => {
                let records = dtc::records(data).map(|(code, status)| {
                    json!({ "code": code.to_string(), "status": status, "flags": dtc::flags(status) })
                });
                fields["dtcs"] = records.collect();
            }
            None => {
                fields["data"] = hex::format(data).into();
                if let Some(text) = hex::text(data) {
                    fields["text"] = text.into();
                }
            }
        }
        fields
    }
}
