//! Names with wildcards: `*` for any characters, `?` for one.

use wildmatch::WildMatch;

pub(super) fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?'])
}

/// Whether `name` fits `pattern`, which need not have a wildcard.
pub(super) fn matches(pattern: &str, name: &str) -> bool {
    WildMatch::new(pattern).matches(name)
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_pattern_fits_the_whole_name() {
        for (pattern, expected) in [
            ("ESP_*", true),
            ("*_BZ", true),
            ("E*_??_*Z", true),
            ("*", true),
            ("ESP", false),
            ("*_B", false),
            ("?ESP*", false),
        ] {
            assert_eq!(matches(pattern, "ESP_21_BZ"), expected, "{pattern}");
        }
    }
}
