//! The units that amounts of a resource are kept and printed in.

/// One of a resource, in the billionths that amounts are kept in.
pub const ONE: i128 = 1_000_000_000;

/// Whether the resource is a vendor's, such as a GPU.
pub fn is_device(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}

/// Formats the amount in the largest unit that keeps it whole. Binary units start at Mi, so that 1024 CPUs stay 1024.
pub fn format_quantity(nanos: i128) -> String {
    const UNITS: [(i128, &str); 6] = [
        (ONE << 40, "Ti"),
        (ONE << 30, "Gi"),
        (ONE << 20, "Mi"),
        (ONE, ""),
        (1_000_000, "m"),
        (1_000, "u"),
    ];
    if nanos == 0 {
        return "0".into();
    }
    for (size, suffix) in UNITS {
        if nanos % size == 0 {
            return format!("{}{suffix}", nanos / size);
        }
    }
    format!("{nanos}n")
}
