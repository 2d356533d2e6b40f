//! Who may reach the console.

use std::{
    fs,
    io::Read,
    net::{IpAddr, SocketAddr},
};

use subtle::ConstantTimeEq;
use tungstenite::handshake::derive_accept_key;

use super::{
    assets,
    http::{HttpError, RequestHead},
};
use hardloop_core::input::{Error, Result};

const TOKEN_LENGTHS: std::ops::RangeInclusive<usize> = 16..=256;

const FOREIGN_HOST: HttpError = HttpError(
    "403 Forbidden",
    "the console does not go by this name; use its address, or allow the name when you start it",
);
const FOREIGN_ORIGIN: HttpError =
    HttpError("403 Forbidden", "another site may not use the console");
const NO_TOKEN: HttpError = HttpError(
    "401 Unauthorized",
    "this console needs its token: open the address that hardloop printed, which holds it",
);
const NO_GIVEN_TOKEN: HttpError = HttpError(
    "401 Unauthorized",
    "this console needs its token: add `?token=` and the token to the address. It was given when \
     the console was started, in the file of `--console-token-file` or `--token-file`, or in \
     HARDLOOP_CONSOLE_TOKEN",
);

/// Who may use a console, and for what.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Access {
    /// Whether every command is refused.
    pub is_read_only: bool,
    /// What every request must bring. Without one, a random one is made.
    pub token: Option<String>,
    /// The names that it may be reached by, besides its addresses and the host's own name.
    pub hosts: Vec<String>,
}

pub(super) struct AccessControl {
    pub(super) is_read_only: bool,
    token: String,
    /// A hash of the token. A browser sends its cookies to every server on a host, so this one
    /// opens only the page's files, which are the same in every hardloop.
    cookie: String,
    is_token_secret: bool,
    is_loopback: bool,
    hosts: Vec<String>,
}

fn host_name() -> String {
    let name = fs::read_to_string("/proc/sys/kernel/hostname");
    name.map_or("localhost".to_owned(), |name| name.trim().to_owned())
}

fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    fs::File::open("/dev/urandom")
        .and_then(|mut source| source.read_exact(&mut bytes))
        .map_err(|cause| Error::new(format!("cannot make a token: {cause}")))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// Compares in constant time.
fn is_same_secret(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

/// A `Host` header without its port, which a tunnel may have changed.
fn name_of(host: &str) -> &str {
    let is_port = |(_, port): &(&str, &str)| port.parse::<u16>().is_ok();
    let name = host
        .rsplit_once(':')
        .filter(is_port)
        .map_or(host, |it| it.0);
    let bracketed = name.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
    bracketed.unwrap_or(name)
}

/// How the cookie begins. Browsers share cookies between the ports of a host, and tunnels
/// can bring several consoles to one, so it has the port that the browser sees.
fn cookie_for(head: &RequestHead) -> String {
    let port = head.only("host").and_then(|host| host.rsplit_once(':'));
    let port = port.and_then(|(_, port)| port.parse::<u16>().ok());
    format!("hardloop-{}=", port.unwrap_or(80))
}

impl AccessControl {
    pub(super) fn new(address: SocketAddr, access: Access) -> Result<Self> {
        let is_loopback = address.ip().to_canonical().is_loopback();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~".contains(c);
        let is_valid = |it: &String| TOKEN_LENGTHS.contains(&it.len()) && it.chars().all(is_plain);
        if !access.token.iter().all(is_valid) {
            return Err(Error::new(
                "the console's token must have 16 to 256 characters, each a letter, a digit or one of `-._~`",
            )
            .with_help("`openssl rand -hex 16` makes one"));
        }
        let mut hosts = Vec::from_iter(access.hosts.iter().map(|it| name_of(it).to_owned()));
        hosts.push("localhost".to_owned());
        if !is_loopback {
            hosts.extend([host_name(), host_name() + ".local"]);
        }
        let is_token_secret = access.token.is_some();
        let token = access.token.map_or_else(random_token, Ok)?;
        Ok(Self {
            is_read_only: access.is_read_only,
            is_token_secret,
            cookie: derive_accept_key(token.as_bytes()),
            token,
            is_loopback,
            hosts,
        })
    }

    pub(super) fn url(&self, address: SocketAddr) -> String {
        let host = match address.ip().is_unspecified() {
            true => format!("{}:{}", host_name(), address.port()),
            false => address.to_string(),
        };
        match self.is_token_secret {
            true => format!("http://{host}/"),
            false => format!("http://{host}/?token={}", self.token),
        }
    }

    pub(super) fn authorize(&self, head: &RequestHead) -> std::result::Result<(), HttpError> {
        // Against DNS rebinding: a site can point its own name at this address, so only known names
        // pass.
        let host = head.only("host").ok_or(FOREIGN_HOST)?;
        let name = name_of(host);
        let is_ours = match name.parse::<IpAddr>() {
            Ok(address) => !self.is_loopback || address.to_canonical().is_loopback(),
            Err(_) => false,
        };
        if !is_ours && !self.hosts.iter().any(|it| it.eq_ignore_ascii_case(name)) {
            return Err(FOREIGN_HOST);
        }
        let is_own = |origin: &str| {
            origin.split_once("://").is_some_and(|(scheme, site)| {
                matches!(scheme, "http" | "https") && site.eq_ignore_ascii_case(host)
            })
        };
        if !head.all("origin").all(is_own) {
            return Err(FOREIGN_ORIGIN);
        }
        // A name that the user has allowed is a proxy's, which brings requests from elsewhere.
        let is_local = self.is_loopback && (is_ours || name.eq_ignore_ascii_case("localhost"));
        let is_open = head.path == "/metrics" && is_local && !self.is_token_secret;
        let has_token = tokens_in(head).any(|it| is_same_secret(it, &self.token));
        let has_cookie = cookies_in(head).any(|it| is_same_secret(it, &self.cookie));
        match is_open || has_token || has_cookie && assets::find(&head.path).is_some() {
            true => Ok(()),
            false if self.is_token_secret => Err(NO_GIVEN_TOKEN),
            false => Err(NO_TOKEN),
        }
    }

    /// The header that lets an admitted browser fetch the rest of the page.
    pub(super) fn set_cookie_header(&self, head: &RequestHead) -> String {
        let (name, value) = (cookie_for(head), &self.cookie);
        format!("Set-Cookie: {name}{value}; HttpOnly; SameSite=Strict; Path=/\r\n")
    }
}

fn tokens_in(head: &RequestHead) -> impl Iterator<Item = &str> {
    let (query, headers) = (head.query.split('&'), head.all("authorization"));
    let bearers = headers.filter_map(|it| {
        let (scheme, token) = it.split_once(' ')?;
        scheme
            .eq_ignore_ascii_case("bearer")
            .then(|| token.trim_start())
    });
    (query.filter_map(|it| it.strip_prefix("token="))).chain(bearers)
}

fn cookies_in(head: &RequestHead) -> impl Iterator<Item = &str> {
    let name = cookie_for(head);
    let cookies = head.all("cookie").flat_map(|all| all.split(';'));
    cookies.filter_map(move |it| it.trim().strip_prefix(&name))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKEN: &str = "0123456789abcdef";

    fn status(access_control: &AccessControl, target: &str, headers: &str) -> u16 {
        let head = format!("GET {target} HTTP/1.1\r\n{headers}\r\n\r\n");
        let authorized = access_control.authorize(&RequestHead::parse(head.as_bytes()).unwrap());
        authorized.map_or_else(|refusal| refusal.status(), |()| 200)
    }

    #[test]
    fn loopback_answers_only_to_its_own_names_and_origin() {
        let access_control =
            AccessControl::new(([127, 0, 0, 1], 80).into(), Access::default()).unwrap();
        let target = format!("/?token={}", access_control.token);
        for (headers, expected) in [
            ("Host: 127.0.0.1", 200),
            ("Host: LOCALHOST:9000", 200),
            ("Host: [::1]:80\r\nOrigin: http://[::1]:80", 200),
            ("Host: [::1]", 200),
            ("Accept: */*", 403),
            ("Host: localhost\r\nHost: other.example", 403),
            ("Host: localhost.other.example", 403),
            ("Host: 127.0.0.1.other.example:80", 403),
            ("Host: 192.0.2.1", 403),
            ("Host: localhost:80\r\nOrigin: http://localhost:81", 403),
            ("Host: localhost\r\nOrigin: null", 403),
        ] {
            assert_eq!(
                status(&access_control, &target, headers),
                expected,
                "{headers}"
            );
        }
    }

    #[test]
    fn two_tunnels_to_one_port_keep_their_own_cookies() {
        let consoles = ["localhost:8081", "proxy.example:8443"].map(|host| {
            let access = Access {
                hosts: vec![host.to_owned()],
                ..Access::default()
            };
            let access_control = AccessControl::new(([0, 0, 0, 0], 8080).into(), access).unwrap();
            (access_control, format!("Host: {host}"))
        });
        // As in a browser, a cookie replaces one of the same name.
        let jar =
            std::collections::BTreeMap::from_iter(consoles.iter().map(|(access_control, host)| {
                let head =
                    RequestHead::parse(format!("GET / HTTP/1.1\r\n{host}\r\n\r\n").as_bytes());
                let set_cookie_header = access_control.set_cookie_header(&head.unwrap());
                let cookie = set_cookie_header
                    .split([' ', ';'])
                    .nth(1)
                    .unwrap()
                    .to_owned();
                (cookie.split('=').next().unwrap().to_owned(), cookie)
            }));
        let cookies = Vec::from_iter(jar.into_values()).join("; ");
        for (access_control, host) in consoles {
            let headers = format!("{host}\r\nCookie: {cookies}");
            assert_eq!(status(&access_control, "/", &headers), 200, "{host}");
            // Any other server on the host is sent these cookies.
            assert!(!cookies.contains(&access_control.token));
            assert_eq!(status(&access_control, "/socket", &headers), 401);
            assert_eq!(status(&access_control, "/metrics", &headers), 401);
        }
    }

    #[test]
    fn loopback_demands_a_token_for_all_but_its_own_metrics() {
        let access = Access {
            hosts: vec!["proxy.example".to_owned()],
            ..Access::default()
        };
        let access_control = AccessControl::new(([127, 0, 0, 1], 80).into(), access).unwrap();
        for (target, host, expected) in [
            ("/", "localhost", 401),
            ("/main.js", "localhost", 401),
            ("/socket", "127.0.0.1", 401),
            ("/socket?token=", "127.0.0.1", 401),
            ("/metrics", "localhost:80", 200),
            ("/metrics", "[::1]", 200),
            ("/metrics", "proxy.example", 401),
        ] {
            let found = status(&access_control, target, &format!("Host: {host}"));
            assert_eq!(found, expected, "{host}{target}");
        }
    }

    #[test]
    fn any_other_address_demands_a_token() {
        let address = ([192, 0, 2, 1], 80).into();
        let access_control = AccessControl::new(address, Access::default()).unwrap();
        let url = access_control.url(address);
        let target = url.strip_prefix("http://192.0.2.1:80").unwrap();
        assert_eq!(status(&access_control, "/", "Host: 192.0.2.1"), 401);
        assert_eq!(status(&access_control, target, "Host: 192.0.2.1"), 200);
        assert_eq!(status(&access_control, target, "Host: other.example"), 403);
        let other = AccessControl::new(address, Access::default()).unwrap();
        assert_eq!(status(&other, target, "Host: 192.0.2.1"), 401);
    }

    #[test]
    fn a_given_token_must_match_whole_and_is_not_printed() {
        let access = |token: &str| Access {
            token: Some(token.to_owned()),
            ..Access::default()
        };
        let address = ([127, 0, 0, 1], 80).into();
        assert!(AccessControl::new(address, access("short")).is_err());
        let access_control = AccessControl::new(address, access(TOKEN)).unwrap();
        assert!(!access_control.url(address).contains(TOKEN));
        for (header, expected) in [
            (format!("Authorization: Bearer {TOKEN}"), 200),
            (format!("authorization: bearer  {TOKEN}"), 200),
            (format!("Authorization: Basic {TOKEN}"), 401),
            (
                format!("Cookie: a=b; hardloop-80={}", access_control.cookie),
                200,
            ),
            (format!("Authorization: Bearer {TOKEN}0"), 401),
            (format!("Authorization: Bearer {}", &TOKEN[..15]), 401),
            ("Cookie: hardloop-80=".to_owned(), 401),
        ] {
            let headers = format!("Host: localhost\r\n{header}");
            assert_eq!(status(&access_control, "/", &headers), expected, "{header}");
        }
    }
}
