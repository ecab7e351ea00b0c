//! The IP and CIDR types of CEL rules.

use std::net::IpAddr;

use ipnet::IpNet;

/// An IP address, or with a prefix length a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Address {
    pub ip: IpAddr,
    pub prefix: Option<u8>,
}

impl Address {
    /// Unlike the formats `ipv4` and `ipv6`, this takes no leading zeros and no IPv4 address in IPv6's form.
    pub fn ip(text: &str) -> Option<Self> {
        let ip: IpAddr = text.parse().ok()?;
        (ip.to_canonical() == ip).then_some(Self { ip, prefix: None })
    }

    /// The length has no sign and no leading zeros.
    pub fn range(text: &str) -> Option<Self> {
        let (ip, digits) = text.split_once('/')?;
        let length: u8 = digits.parse().ok()?;
        let range = Self {
            prefix: Some(length),
            ..Self::ip(ip)?
        };
        (length.to_string() == digits && range.network().is_some()).then_some(range)
    }

    /// An address is a network of its own. `None` if the prefix is longer than the address.
    pub fn network(self) -> Option<IpNet> {
        match self.prefix {
            Some(length) => IpNet::new(self.ip, length).ok(),
            None => Some(self.ip.into()),
        }
    }

    pub fn contains(self, other: Self) -> Option<bool> {
        Some(self.network()?.contains(&other.network()?))
    }

    pub fn is_link_local(self) -> bool {
        match self.ip {
            IpAddr::V4(ip) => ip.is_link_local(),
            IpAddr::V6(ip) => ip.is_unicast_link_local(),
        }
    }
}
