//! Names with wildcards: `*` for any characters, `?` for one.

pub(super) fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?'])
}

/// Whether `name` fits `pattern`, which need not have a wildcard.
pub(super) fn matches(pattern: &str, name: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    // Whether the pattern so far fits the name's first n characters, for each n.
    let mut fits: Vec<bool> = (0..=name.len()).map(|count| count == 0).collect();
    for wanted in pattern.chars() {
        if wanted == '*' {
            (1..fits.len()).for_each(|count| fits[count] |= fits[count - 1]);
        } else {
            for count in (0..fits.len()).rev() {
                fits[count] =
                    count > 0 && fits[count - 1] && (wanted == '?' || wanted == name[count - 1]);
            }
        }
    }
    fits[name.len()]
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
