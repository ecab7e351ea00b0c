//! Kubernetes' functions on URLs, IP addresses and ranges of them.

use std::{collections::HashMap, net::IpAddr};

use cel::Value::{self, Int, String as Text};
use ipnet::IpNet;

use super::objects::Object;
use crate::validation::formats::url::Url;

/// An IP address, or with a prefix length a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Address {
    ip: IpAddr,
    prefix: Option<u8>,
}

impl Address {
    /// Unlike the formats `ipv4` and `ipv6`, this takes no leading zeros and no IPv4 address in IPv6's form.
    fn ip(text: &str) -> Option<Self> {
        let ip: IpAddr = text.parse().ok()?;
        (ip.to_canonical() == ip).then_some(Self { ip, prefix: None })
    }

    /// The length has no sign and no leading zeros.
    fn range(text: &str) -> Option<Self> {
        let (ip, digits) = text.split_once('/')?;
        let length: u8 = digits.parse().ok()?;
        let range = Self {
            prefix: Some(length),
            ..Self::ip(ip)?
        };
        (length.to_string() == digits && range.network().is_some()).then_some(range)
    }

    fn of(value: &Value, parse: fn(&str) -> Option<Self>) -> Option<Self> {
        match (value, Object::of(value)) {
            (Text(text), _) => parse(text),
            (_, Some(Object::Address(address))) => Some(*address),
            _ => None,
        }
    }

    /// An address is a network of its own. `None` if the prefix is longer than the address.
    fn network(self) -> Option<IpNet> {
        match self.prefix {
            Some(length) => IpNet::new(self.ip, length).ok(),
            None => Some(self.ip.into()),
        }
    }

    fn contains(self, other: Self) -> Option<bool> {
        Some(self.network()?.contains(&other.network()?))
    }

    fn is_link_local(self) -> bool {
        match self.ip {
            IpAddr::V4(ip) => ip.is_link_local(),
            IpAddr::V6(ip) => ip.is_unicast_link_local(),
        }
    }

    fn into_value(self) -> Value {
        Object::Address(self).into_value()
    }
}

pub(super) fn call(name: &str, arguments: &[Value]) -> Option<Value> {
    let (first, others) = arguments.split_first()?;
    Some(match (name, first, Object::of(first)) {
        ("isURL", Text(text), _) => Url::of_request(text).is_some().into(),
        ("url", Text(text), _) => Object::Url(Url::parse(text)?).into_value(),
        ("isIP", Text(text), _) => Address::ip(text).is_some().into(),
        ("ip", Text(text), _) => Address::ip(text)?.into_value(),
        ("ip.isCanonical", Text(text), _) => (Address::ip(text)?.ip.to_string() == **text).into(),
        ("isCIDR", Text(text), _) => Address::range(text).is_some().into(),
        ("cidr", Text(text), _) => Address::range(text)?.into_value(),
        (_, _, Some(Object::Address(address))) => of_address(name, *address, others)?,
        (_, _, Some(Object::Url(url))) => of_url(name, url)?,
        ("@text", other, _) => other.clone(),
        _ => return None,
    })
}

fn of_address(name: &str, address: Address, arguments: &[Value]) -> Option<Value> {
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
            (!(is_broadcast
                || ip.is_unspecified()
                || ip.is_loopback()
                || ip.is_multicast()
                || address.is_link_local()))
            .into()
        }
        ("ip", []) => Address { ip, prefix: None }.into_value(),
        ("masked", []) => Address {
            ip: address.network()?.network(),
            prefix,
        }
        .into_value(),
        ("prefixLength", []) => Int(prefix?.into()),
        ("containsIP", [other]) => address.contains(Address::of(other, Address::ip)?)?.into(),
        ("containsCIDR", [other]) => address
            .contains(Address::of(other, Address::range)?)?
            .into(),
        _ => return None,
    })
}

fn of_url(name: &str, url: &Url) -> Option<Value> {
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
