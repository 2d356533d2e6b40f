//! A transport over a Zenoh session that uses only the endpoints which the rig names.

use std::net::{TcpListener, ToSocketAddrs};

use serde_json::{Value, json};
use zenoh::{
    Config, Wait,
    qos::CongestionControl,
    sample::{Locality, Sample},
};

use super::{
    key::{COMMON_NAME, Key},
    section::Endpoints,
    transport::{Inbox, Transport},
    wire::MAX_MESSAGE_BYTES,
};
use hardloop_core::input::{Error, Result};

/// A connection that is silent for this long is made again, which is quicker than TCP's back-off.
const LEASE_MS: u32 = 2000;
/// Room for the peer, its earlier runs, and a few monitoring programs.
const MAX_SESSIONS: u32 = 16;

/// Opens the session, which ends with the transport. Zenoh's threads inherit the caller's affinity.
pub(super) fn open(name: &str, endpoints: &Endpoints, inbox: Inbox) -> Result<Transport> {
    let key = endpoints.key.as_deref().map(Key::read).transpose()?;
    let secret = key.map(|key| key.base64());
    // Zenoh would try a name for ever, and buries the cause of a failure to listen.
    for address in endpoints.listen.iter().chain(&endpoints.connect) {
        let mut found = (address.to_socket_addrs())
            .map_err(|cause| Error::new(format!("cannot find `{address}`: {cause}")))?;
        if secret.is_none() && !found.all(|it| it.ip().is_loopback()) {
            let text = format!("`{address}` is beyond loopback here, so this link needs a `key`");
            return Err(Error::new(text));
        }
    }
    if let Some(address) =
        (endpoints.connect.iter()).find(|it| secret.is_some() && it.contains('%'))
    {
        return Err(
            Error::new(format!("Zenoh's TLS cannot connect to `{address}`"))
                .with_help("give the peer an address that needs no zone"),
        );
    }
    for address in &endpoints.listen {
        TcpListener::bind(address)
            .map_err(|cause| Error::new(format!("cannot listen on `{address}`: {cause}")))?;
    }
    let config = config(endpoints, secret.as_deref());
    join(format!("hardloop/{name}"), &config, inbox).map_err(|cause| {
        // Zenoh's messages may quote an endpoint with all its settings.
        let cause = cause.to_string();
        let cause = secret.map_or(cause.clone(), |it| cause.replace(&it, "KEY"));
        Error::new(format!("Zenoh cannot open the link: {cause}"))
    })
}

fn join(key: String, config: &Value, inbox: Inbox) -> zenoh::Result<Transport> {
    let session = zenoh::open(Config::from_json5(&config.to_string())?).wait()?;
    session
        .declare_subscriber(key.clone())
        .allowed_origin(Locality::Remote)
        .callback(move |sample: Sample| inbox.deliver(sample.payload().to_bytes().into_owned()))
        .background()
        .wait()?;
    let publisher = session
        .declare_publisher(key)
        .allowed_destination(Locality::Remote)
        .congestion_control(CongestionControl::Drop)
        .express(true)
        .wait()?;
    Ok(Box::new(move |message| {
        !session.is_closed() && publisher.put(message).wait().is_ok()
    }))
}

/// `secret` is the key's file, in Base64.
fn config(endpoints: &Endpoints, secret: Option<&str>) -> Value {
    let locators = |addresses: &[String]| -> Vec<String> {
        let locators = addresses.iter().map(|address| match secret {
            // The host becomes the server's name, which cannot have brackets.
            Some(_) => format!("tls/{}", address.replace(['[', ']'], "")),
            None => format!("tcp/{address}"),
        });
        locators.collect()
    };
    let mut config = json!({
        "mode": "peer",
        // An empty list is needed too: by default a peer listens on every interface.
        "listen": { "endpoints": locators(&endpoints.listen) },
        "connect": {
            "endpoints": locators(&endpoints.connect),
            "retry": { "period_init_ms": 100, "period_max_ms": 400 },
        },
        "scouting": { "multicast": { "enabled": false }, "gossip": { "enabled": false } },
        "adminspace": { "enabled": false },
        "open": { "return_conditions": { "connect_scouted": false, "declares": false } },
        "transport": {
            "unicast": {
                "open_timeout": LEASE_MS,
                "accept_timeout": LEASE_MS,
                "max_sessions": MAX_SESSIONS,
            },
            "link": {
                "tx": {
                    "lease": LEASE_MS,
                    "queue": {
                        "size": { "data": 16 },
                        "congestion_control": { "drop": { "wait_before_drop": 20_000 } },
                    },
                },
                "rx": { "max_message_size": 2 * MAX_MESSAGE_BYTES },
            },
        },
    });
    if let Some(secret) = secret {
        config["transport"]["link"]["protocols"] = json!(["tls"]);
        config["transport"]["link"]["tls"] = json!({
            "enable_mtls": true,
            "root_ca_certificate_base64": secret,
            "listen_certificate_base64": secret,
            "listen_private_key_base64": secret,
            "connect_certificate_base64": secret,
            "connect_private_key_base64": secret,
            // The key stands for the peer, at whatever address it is.
            "verify_name_on_connect": false,
        });
        config["access_control"] = only_our_certificate();
    }
    config
}

/// When it connects, Zenoh trusts the web's public authorities beside the one that it is given.
/// These rules let nothing pass to or from a certificate of theirs.
fn only_our_certificate() -> Value {
    json!({
        "enabled": true,
        "default_permission": "deny",
        "rules": [{
            "id": "links",
            "permission": "allow",
            "messages": ["put", "declare_subscriber"],
            "flows": ["ingress", "egress"],
            "key_exprs": ["**"],
        }],
        "subjects": [{ "id": "holders", "cert_common_names": [COMMON_NAME] }],
        "policies": [{ "rules": ["links"], "subjects": ["holders"] }],
    })
}
