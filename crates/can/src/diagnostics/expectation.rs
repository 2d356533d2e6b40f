//! What a rig demands of a response.

use super::{
    Request,
    client::ResultView,
    dtc::{self, Dtc},
    failure::RequestFailure,
    hex,
};
use hardloop_core::input::{Error, Fields, Node, Result, Scope, Value};

/// The most codes in one list, which bounds what judging a response costs a step.
const MAX_DTCS: usize = 256;

#[derive(Clone, Debug)]
pub(super) enum Expectation {
    /// Any positive response.
    Positive,
    /// A positive response with these data, where `None` is any byte.
    Data(Vec<Option<u8>>),
    Dtcs {
        wanted: Vec<Dtc>,
        unwanted: Vec<Dtc>,
        allows_others: bool,
    },
    FailureNamed(&'static str),
    Nrc(u8),
}

impl Expectation {
    pub fn read(fields: Fields<'_>, request: &Request, scope: &Scope) -> Result<Self> {
        let [expect, includes, excludes, error] =
            ["expect", "includes", "excludes", "error"].map(|key| fields.get(key));
        let some_codes = includes.or(excludes);
        if let (Some(node), Some(_)) = (error, expect.or(some_codes).or(fields.get("into"))) {
            return Err(node.error("a request that is to fail has no data to expect or to keep"));
        }
        match (error, expect, some_codes) {
            (Some(node), ..) => read_failure(node, scope),
            (_, None, None) => Ok(Self::Positive),
            (_, _, Some(node)) if !request.lists_dtcs => {
                Err(node.error("only `read-dtcs` gives trouble codes"))
            }
            (_, Some(_), Some(node)) => {
                Err(node.error("`expect` lists all the codes, so this adds nothing"))
            }
            (_, Some(node), None) if !request.lists_dtcs => {
                let text = node.text(scope).map_err(|error| {
                    error.with_help("write bytes in quotes, as in \"01 ?? 03\" or \"text:ABC\"")
                })?;
                let pattern = hex::pattern(&text).map_err(|error| error.or_at(&node.place))?;
                Ok(Self::Data(pattern))
            }
            _ => {
                let wanted = read_dtcs(expect.or(includes), scope)?;
                let unwanted = read_dtcs(excludes, scope)?;
                match some_codes.filter(|_| wanted.is_empty() && unwanted.is_empty()) {
                    Some(node) => Err(node
                        .error("an empty list here demands nothing")
                        .with_help("`expect = []` demands that there is no code")),
                    None => Ok(Self::Dtcs {
                        wanted,
                        unwanted,
                        allows_others: expect.is_none(),
                    }),
                }
            }
        }
    }

    pub fn is_met(&self, request: &Request, outcome: ResultView<'_>) -> bool {
        let data = request.data(outcome.response);
        match (self, outcome.failure) {
            (Self::FailureNamed(name), Some(failure)) => failure.has_name(name),
            (Self::Nrc(code), Some(failure)) => failure == RequestFailure::Negative(*code),
            (Self::FailureNamed(_) | Self::Nrc(_), None) | (_, Some(_)) => false,
            (Self::Positive, None) => true,
            (Self::Data(pattern), None) => {
                let fits = |(wanted, byte): (&Option<u8>, &u8)| wanted.is_none_or(|it| it == *byte);
                let is_padding = |&byte: &u8| byte == 0 && request.allows_padding();
                (data.get(pattern.len()..)).is_some_and(|rest| rest.iter().all(is_padding))
                    && pattern.iter().zip(data).all(fits)
            }
            (
                Self::Dtcs {
                    wanted,
                    unwanted,
                    allows_others,
                },
                None,
            ) => {
                let read = || dtc::records(data).map(|(code, _)| code);
                let is_read = |code: &Dtc| read().any(|found| code.covers(found));
                let is_wanted = |found| wanted.iter().any(|code| code.covers(found));
                wanted.iter().all(is_read)
                    && !unwanted.iter().any(is_read)
                    && (*allows_others || read().all(is_wanted))
            }
        }
    }

    /// The length of the data, if this says it.
    pub fn length(&self) -> Option<usize> {
        match self {
            Self::Data(pattern) => Some(pattern.len()),
            _ => None,
        }
    }

    /// What was expected, or nothing if it was any positive response.
    pub fn describe(&self) -> Option<String> {
        let list = |codes: &[Dtc]| Vec::from_iter(codes.iter().map(Dtc::to_string)).join(", ");
        Some(match self {
            Self::Positive => return None,
            Self::FailureNamed(name) => format!("the error {name}"),
            Self::Nrc(code) => format!("the negative response 0x{code:02X}"),
            Self::Data(pattern) => match pattern.iter().copied().collect::<Option<Vec<u8>>>() {
                Some(bytes) => hex::display(&bytes),
                None => {
                    let spell =
                        |byte: &Option<u8>| byte.map_or("??".into(), |it| hex::format(&[it]));
                    Vec::from_iter(pattern.iter().map(spell)).join(" ")
                }
            },
            Self::Dtcs {
                wanted,
                unwanted,
                allows_others,
            } => match (&wanted[..], &unwanted[..], allows_others) {
                ([], [], _) => "no trouble codes".to_owned(),
                (_, _, false) => list(wanted),
                (_, [], _) => format!("at least {}", list(wanted)),
                ([], _, _) => format!("no {}", list(unwanted)),
                _ => format!("at least {} and no {}", list(wanted), list(unwanted)),
            },
        })
    }
}

fn read_failure(node: &Node, scope: &Scope) -> Result<Expectation> {
    if let Value::Integer(_) = node.value {
        let code = node.integer(scope, 0..=255)?;
        return Ok(Expectation::Nrc(code as u8));
    }
    let name = node.text(scope)?;
    let known = RequestFailure::names().find(|known| *known == name);
    (known.map(Expectation::FailureNamed))
        .ok_or_else(|| Error::unknown(&node.place, "error", &name, RequestFailure::names()))
}

fn read_dtcs(list: Option<&Node>, scope: &Scope) -> Result<Vec<Dtc>> {
    let items = list.map_or(&[][..], Node::one_or_more);
    if let Some(extra) = items.get(MAX_DTCS) {
        return Err(extra.error(format!("a list has at most {MAX_DTCS} codes")));
    }
    let read = |item: &Node| Dtc::parse(&item.text(scope)?).map_err(|e| e.or_at(&item.place));
    items.iter().map(read).collect()
}
