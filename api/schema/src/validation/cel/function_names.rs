//! Which CEL functions exist, and who evaluates each. Each list is separated by spaces.

/// The functions and macros that the cel crate has, and that behave as the server's.
pub(super) const BUILT_IN: &str = "all bool bytes charAt contains distinct double dyn endsWith exists existsOne \
    exists_one flatten format getDate getDayOfMonth getDayOfWeek getDayOfYear getFullYear getHours getMilliseconds \
    getMinutes getMonth getSeconds hasValue int join lists.range lowerAscii optFlatMap optMap optional.none optional.of \
    optional.ofNonZeroValue or orValue replace reverse size slice sort sortBy split startsWith string strings.quote \
    substring timestamp transformList trim type uint upperAscii value";

/// The functions that are implemented here, because the cel crate lacks them or evaluates them differently.
pub(super) const CUSTOM: &str = "add asApproximateFloat asInteger cidr compareTo containsCIDR containsIP duration family \
    find findAll first format.byte format.date format.datetime format.dns1035Label format.dns1035LabelPrefix \
    format.dns1123Label format.dns1123LabelPrefix format.dns1123Subdomain format.dns1123SubdomainPrefix \
    format.labelValue format.named format.qualifiedName format.uri format.uuid getEscapedPath getHost getHostname getPort \
    getQuery getScheme indexOf ip ip.isCanonical isCIDR isGlobalUnicast isGreaterThan isIP isInteger isLessThan \
    isLinkLocalMulticast isLinkLocalUnicast isLoopback isQuantity isSemver isSorted isURL isUnspecified last \
    lastIndexOf major masked matches max min minor patch prefixLength quantity semver sets.contains sets.equivalent \
    sets.intersects sign sub sum url validate";

/// The server's functions that cannot be evaluated here.
const UNSUPPORTED: &str = "optional.unwrap transformMap transformMapEntry unwrapOpt";

/// The functions above that 1.34 evaluates, but does not yet let a new rule call.
const NOT_YET_ALLOWED: &str = "distinct flatten lists.range reverse slice sort sortBy";

/// The functions of Kubernetes 1.34, without the names of their groups.
pub(in crate::validation) fn function_names() -> impl Iterator<Item = &'static str> {
    [BUILT_IN, CUSTOM, UNSUPPORTED]
        .into_iter()
        .flat_map(|names| names.split(' '))
        .filter(|name| !is_listed(NOT_YET_ALLOWED, name))
        .map(|name| name.rsplit('.').next().unwrap_or(name))
}

/// Whether a list of names that is separated by spaces has this one.
pub(in crate::validation) fn is_listed(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}
