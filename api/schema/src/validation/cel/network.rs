//! Kubernetes' functions on URLs, IP addresses and ranges of them.

use std::{collections::HashMap, net::IpAddr};

use cel::Value::{self, Int, String as Text};

use super::objects::Object;
use crate::validation::formats::url::Url;

/// An IP address, or with a prefix length a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Address {
    ip: IpAddr,
    prefix: Option<u32>,
}

impl Address {
    /// Unlike the formats `ipv4` and `ipv6`, this takes no leading zeros and no IPv4 address in IPv6's form.
    fn ip(text: &str) -> Option<Self> {
        let ip: IpAddr = text.parse().ok()?;
        (ip.to_canonical() == ip).then_some(Self { ip, prefix: None })
    }

    fn range(text: &str) -> Option<Self> {
        let (ip, digits) = text.split_once('/')?;
        let address = Self::ip(ip)?;
        let length = digits
            .parse()
            .ok()
            .filter(|length: &u32| length.to_string() == digits && *length <= address.width())?;
        Some(Self {
            prefix: Some(length),
            ..address
        })
    }

    fn of(value: &Value, parse: fn(&str) -> Option<Self>) -> Option<Self> {
        match (value, Object::of(value)) {
            (Text(text), _) => parse(text),
            (_, Some(Object::Address(address))) => Some(*address),
            _ => None,
        }
    }

    fn width(self) -> u32 {
        if self.ip.is_ipv4() { 32 } else { 128 }
    }

    /// With all bits after the first `length` cleared.
    fn masked(self, length: u32) -> IpAddr {
        let mask = u128::MAX
            .checked_shl(self.width().saturating_sub(length))
            .unwrap_or(0);
        match self.ip {
            IpAddr::V4(ip) => IpAddr::V4((ip.to_bits() & mask as u32).into()),
            IpAddr::V6(ip) => IpAddr::V6((ip.to_bits() & mask).into()),
        }
    }

    fn is_within(self, range: Self) -> bool {
        let length = range.prefix.unwrap_or_default();
        self.prefix.is_none_or(|own| own >= length) && self.masked(length) == range.masked(length)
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
            ip: address.masked(prefix?),
            prefix,
        }
        .into_value(),
        ("prefixLength", []) => Int(prefix?.into()),
        ("containsIP", [other]) => Address::of(other, Address::ip)?.is_within(address).into(),
        ("containsCIDR", [other]) => Address::of(other, Address::range)?
            .is_within(address)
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
