//! The keys of the tables in rig and model files.
//!
//! Each crate declares the tables that it reads with [`key_tables!`](crate::key_tables). The loader
//! checks files against them, and `hardloop schema` is generated from them.
//!
//! A key is declared as `name = "TYPE: description";`. With `name for "a b" = …`, only the
//! variants `a` and `b` of its table take it, such as two shapes of a stimulus.
//!
//! | type | takes |
//! |---|---|
//! | `a \| b` | either |
//! | `[a]`, `{a}` | a list of `a`; a table of `a` under any names |
//! | `'x y'` | one of these words, or text that has a `{parameter}` in it |
//! | `NAME` | the table of that name |
//! | `text`, `table`, `any`, `json-TYPE` | a string; any table; anything; that JSON type |
//! | `number`, `flag`, `time`, `formula` | what [`Node`] reads as a number, a boolean, a span or a formula |
//! | `vector`, `rotation`, `point` | numbers; one or several numbers; a vector or a point's name |
//! | `texts`, `parameter`, `version` | one or several strings; a parameter's value; a file's `format` |

use crate::input::{Fields, Node, Result};

/// The keys that one kind of table takes.
#[derive(Debug)]
pub struct KeyTable {
    /// The name by which a key's type refers to it.
    pub name: &'static str,
    /// The tables whose keys it has too.
    pub extends: &'static [&'static Self],
    /// Its own keys.
    pub keys: &'static [Key],
}

/// One key of a table.
#[derive(Debug)]
pub struct Key {
    /// The key.
    pub name: &'static str,
    /// The variants that take it, separated by spaces. If it is empty, all do.
    pub variants: &'static str,
    /// `TYPE: description`.
    pub definition: &'static str,
}

impl KeyTable {
    /// Every key, the inherited ones first. Where a name repeats, the last definition holds.
    pub fn all(&self) -> Vec<&'static Key> {
        let inherited = self.extends.iter().flat_map(|table| table.all());
        inherited.chain(self.keys).collect()
    }

    /// The name of every key.
    pub fn names(&self) -> Vec<&'static str> {
        self.names_in(None)
    }

    /// The table at `node`, whose keys must all be among these.
    pub fn fields<'a>(&self, node: &'a Node) -> Result<Fields<'a>> {
        node.fields(&self.names())
    }

    /// The table at `node`, whose keys must all be among those of `variant`.
    pub fn variant_fields<'a>(&self, node: &'a Node, variant: &str) -> Result<Fields<'a>> {
        node.fields(&self.names_in(Some(variant)))
    }

    fn names_in(&self, variant: Option<&str>) -> Vec<&'static str> {
        let mut names = Vec::new();
        for key in self.all() {
            let takes = |variant| key.variants.split(' ').any(|it| it == variant);
            if (key.variants.is_empty() || variant.is_none_or(takes)) && !names.contains(&key.name)
            {
                names.push(key.name);
            }
        }
        names
    }
}

/// Declares a constant [`KeyTable`] for each table, and `TABLES`, the list of them.
#[macro_export]
macro_rules! key_tables {
    ($($table:ident $(extends $($base:ident),+)? {
        $($key:ident $(for $variants:literal)? = $definition:literal;)*
    })*) => {
        $(
            #[doc = concat!("Its own keys:", $(" `", stringify!($key), "`",)*)]
            pub const $table: $crate::keys::KeyTable = $crate::keys::KeyTable {
                name: stringify!($table),
                extends: &[$($(&$base),+)?],
                keys: &[$($crate::keys::Key {
                    name: stringify!($key),
                    variants: concat!($($variants)?),
                    definition: $definition,
                }),*],
            };
        )*
        /// Every table of this module.
        pub const TABLES: &[$crate::keys::KeyTable] = &[$($table),*];
    };
}

key_tables! {
    SECTION {
        enabled = "flag: `false` leaves this section out.";
    }

    THREADED extends SECTION {
        thread = "text: The name of a worker thread. Its outputs come one period later.";
    }

    BLOCK extends THREADED {
        every = "time: Its period, a whole multiple of `step`.";
    }

    PARAMETER {
        value = "number: The parameter's value.";
        unit = "text: Its unit. A value that is given for it in another unit is converted.";
    }

    FORMULA_WITH_UNIT {
        value = "formula: A signal, a number or an expression.";
        unit = "text: The unit of the result. A bare signal is converted to it.";
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::Source;

    #[test]
    fn a_variant_takes_the_common_keys_and_its_own() {
        key_tables! {
            SHAPE extends SECTION {
                radius for "circle disc" = "number: The radius.";
                width for "box" = "number: The width.";
            }
        }
        let node = Node::parse(&Source::inline("a.toml", "enabled = true\nwidth = 1")).unwrap();
        assert!(TABLES[0].fields(&node).is_ok() && SHAPE.variant_fields(&node, "box").is_ok());
        let error = SHAPE.variant_fields(&node, "disc").unwrap_err();
        assert_eq!(error.help(), Some("choose from: enabled, radius"));
    }
}
