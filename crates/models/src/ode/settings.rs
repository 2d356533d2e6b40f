//! The keys of a rig's section that say how to integrate a model's states.

use hardloop_core::input::{Node, Result, Scope};
use hardloop_numerics::integrate::Rule;

const DEFAULT_METHOD: &str = "rosenbrock";

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The explicit rule, if one takes the place of the Rosenbrock method.
    pub rule: Option<Rule>,
    /// The error of a sub-step, relative to a state's size.
    pub tolerance: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            rule: None,
            tolerance: 1e-4,
        }
    }
}

impl Settings {
    pub fn read(section: &Node, scope: &Scope) -> Result<Self> {
        let mut settings = Self::default();
        if let Some(node) = section.get("integrator") {
            let rules = Rule::ALL.map(|(name, rule)| (name, Some(rule)));
            let methods = [&[(DEFAULT_METHOD, None)], &rules[..]].concat();
            settings.rule = node.choice(scope, "integrator", &methods)?;
        }
        if let Some(node) = section.get("tolerance") {
            settings.tolerance = node.positive(scope)?;
            if settings.tolerance < 1e-12 {
                return Err(node.error("a tolerance under 1e-12 is lost in round-off"));
            }
            if settings.rule.is_some() {
                return Err(node.error(format!("only `{DEFAULT_METHOD}` has a `tolerance`")));
            }
        }
        Ok(settings)
    }

    pub fn method(&self) -> &'static str {
        self.rule.map_or(DEFAULT_METHOD, Rule::name)
    }
}
