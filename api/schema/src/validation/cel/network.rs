//! Kubernetes' functions on URLs, IP addresses and ranges of them.

use std::{collections::HashMap, net::IpAddr};

use cel::Value::{self, Int, String as Text};

use super::{address::Address, objects::Object};
use crate::validation::formats::url::Url;

pub(super) fn call(name: &str, arguments: &[Value]) -> Option<Value> {
    let (first, others) = arguments.split_first()?;
    Some(match (name, first, Object::of(first)) {
        ("isURL", Text(text), _) => Url::of_request(text).is_some().into(),
        ("url", Text(text), _) => Object::Url(Url::parse(text)?).into_value(),
        ("isIP", Text(text), _) => Address::ip(text).is_some().into(),
        ("ip", Text(text), _) => Object::Address(Address::ip(text)?).into_value(),
        ("ip.isCanonical", Text(text), _) => (Address::ip(text)?.ip.to_string() == **text).into(),
        ("isCIDR", Text(text), _) => Address::range(text).is_some().into(),
        ("cidr", Text(text), _) => Object::Address(Address::range(text)?).into_value(),
        (_, _, Some(Object::Address(address))) => call_on_address(name, *address, others)?,
        (_, _, Some(Object::Url(url))) => call_on_url(name, url)?,
        ("@text", other, _) => other.clone(),
        _ => return None,
    })
}

fn call_on_address(name: &str, address: Address, arguments: &[Value]) -> Option<Value> {
    let Address { ip, prefix } = address;
    Some(match (name, arguments) {
        ("@text", []) => prefix
            .map_or(ip.to_string(), |length| format!("{ip}/{length}"))
            .into(),
        ("family", []) => Int(if ip.is_ipv4() { 4 } else { 6 }),
        ("isLoopback", []) => ip.is_loopback().into(),
        ("isUnspecified", []) => ip.is_unspecified().into(),
        ("isLinkLocalUnicast", []) => address.is_link_local().into(),
        ("isLinkLocalMulticast", []) => match ip {
            IpAddr::V4(ip) => ip.octets().starts_with(&[224, 0, 0]).into(),
            IpAddr::V6(ip) => (ip.segments()[0] & 0xff0f == 0xff02).into(),
        },
        ("isGlobalUnicast", []) => {
            let is_broadcast = matches!(ip, IpAddr::V4(ip) if ip.is_broadcast());
            let is_special = is_broadcast
                || ip.is_unspecified()
                || ip.is_loopback()
                || ip.is_multicast()
                || address.is_link_local();
            (!is_special).into()
        }
        ("ip", []) => Object::Address(Address { ip, prefix: None }).into_value(),
        ("masked", []) => {
            let ip = address.network()?.network();
            Object::Address(Address { ip, prefix }).into_value()
        }
        ("prefixLength", []) => Int(prefix?.into()),
        ("containsIP", [other]) => address
            .contains(address_argument(other, Address::ip)?)?
            .into(),
        ("containsCIDR", [other]) => address
            .contains(address_argument(other, Address::range)?)?
            .into(),
        _ => return None,
    })
}

/// An argument that is an address, or a string that `parse` accepts.
fn address_argument(value: &Value, parse: fn(&str) -> Option<Address>) -> Option<Address> {
    match (value, Object::of(value)) {
        (Text(text), _) => parse(text),
        (_, Some(Object::Address(address))) => Some(*address),
        _ => None,
    }
}

fn call_on_url(name: &str, url: &Url) -> Option<Value> {
    Some(match name {
        "getScheme" => url.scheme.as_str().into(),
        "getHost" => url.host.as_str().into(),
        "getHostname" => url.host_and_port().0.into(),
        "getPort" => url.host_and_port().1.into(),
        "getEscapedPath" => url.escaped_path().into(),
        "getQuery" => {
            let mut query = HashMap::<String, Vec<String>>::new();
            for (key, value) in form_urlencoded::parse(url.query.as_bytes()).into_owned() {
                query.entry(key).or_default().push(value);
            }
            query.into()
        }
        _ => return None,
    })
}
