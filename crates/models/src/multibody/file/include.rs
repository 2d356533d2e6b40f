//! `[include.NAME]`: another model file or a URDF file as a part of this one.

use std::sync::Arc;

use super::{
    instance::Instance,
    reader::{Namespace, Reader},
    symbols::SymbolTable,
    urdf,
};
use crate::multibody::{forces::Quantity, keys};
use hardloop_core::{
    expr::check_name,
    input::{Error, Fields, Node, Result, Scope, Source},
};
use hardloop_numerics::geometry::{Mat3, Vec3};

/// The limit on nested includes, which stops a file that includes itself.
const MAX_NESTING: usize = 8;

/// The names of the bodies that a file `needs` from whatever includes it.
pub(super) fn needs(file: Fields, scope: &Scope) -> Result<Vec<String>> {
    let name = |node: &Node| {
        let name = node.text(scope)?;
        check_name(&name)
            .map_err(|cause| node.error(cause))
            .map(|()| name)
    };
    file.get("needs")
        .map_or(&[][..], Node::one_or_more)
        .iter()
        .map(name)
        .collect()
}

impl Reader<'_> {
    pub fn read_include(&mut self, instance: &Instance) -> Result<()> {
        let scope = instance.scope;
        let model = keys::INCLUDE.fields(instance.node)?.require("model")?;
        if self.prefix.matches('.').count() >= MAX_NESTING {
            let error = model.error(format!("parts are nested over {MAX_NESTING} deep"));
            return Err(error.with_help("does a file include itself?"));
        }
        self.quotas.parts.take(1, instance.place)?;
        let source = self
            .loader
            .read_referenced(&model.text(scope)?, &scope.place_of(model))?;
        let is_urdf = urdf::is_urdf(&source);
        let fields =
            keys::INCLUDE.variant_fields(instance.node, if is_urdf { "urdf" } else { "model" })?;
        let inputs = fields.get("inputs").map_or(Ok(Vec::new()), Node::leaves)?;
        let mut given = self.given.within(&instance.name);
        for (name, entry) in &inputs {
            if given.get(name).is_some() {
                let name = format!("{}{}.{name}", self.prefix, instance.name);
                let message = format!(
                    "the input `{name}` is given here, and by a file that includes this one"
                );
                return Err(Error::at(&entry.place, message));
            }
            given.insert(name.clone(), self.given_input(&entry.node, scope)?);
        }
        let names = if is_urdf {
            let mount = urdf::UrdfOptions::read(self, fields, &scope.in_si())?;
            let mut part = self.part(instance, fields, given)?;
            part.read_urdf(&source, &mount)?;
            part.names
        } else {
            self.read_model(instance, fields, given, &source)?
        };
        if let Some((name, entry)) = inputs
            .iter()
            .find(|given| names.inputs.get(&given.0).is_none())
        {
            return Err(Error::unknown(
                &entry.place,
                "input",
                name,
                names.inputs.sorted(),
            ));
        }
        self.names.merge_part(&instance.name, names);
        Ok(())
    }

    fn read_model(
        &mut self,
        instance: &Instance,
        fields: Fields,
        given: SymbolTable<Quantity>,
        source: &Arc<Source>,
    ) -> Result<Namespace> {
        let root = Node::parse_versioned(source, keys::FORMAT)?;
        let file = keys::MECHANISM.fields(&root)?;
        let (tables, outer) = (
            [file, fields].map(|it| it.get("params")),
            instance.scope.nominal(),
        );
        let mut scope = Scope::declare(tables[0], tables[1].map(|params| (params, &*outer)))?;
        let followers = self.given_followers(tables[1], instance.scope, &scope)?;
        if file.boolean_or("planar", false, &scope)? != self.model.planar {
            return Err(
                instance.error("a planar model and a spatial one cannot include each other")
            );
        }
        let (needs, bindings) = (needs(file, &scope)?, fields.entries("bodies")?);
        if let Some(entry) = bindings.iter().find(|entry| !needs.contains(&entry.key)) {
            return Err(Error::unknown(
                &entry.place,
                "needed body",
                &entry.key,
                &needs,
            ));
        }
        let bind = |name: &String| match bindings.iter().find(|entry| entry.key == *name) {
            Some(entry) => self.names.bodies.find(&entry.node, instance.scope),
            None => self.names.bodies.get(name).ok_or_else(|| {
                instance
                    .error(format!("`{}` needs a body `{name}`", source.name()))
                    .with_help(format!("say which it is with `bodies.{name} = \"...\"`"))
            }),
        };
        let bound: Vec<usize> = needs.iter().map(bind).collect::<Result<_>>()?;
        let mut part = self.part(instance, fields, given)?;
        needs
            .into_iter()
            .zip(bound)
            .for_each(|(name, body)| part.names.alias_body(name, body));
        part.declare_unknowns(tables, followers, &mut scope)?;
        part.read_parts(file, &scope)?;
        Ok(part.names)
    }

    /// A reader for a part, in the place that `fields` give it.
    fn part(
        &mut self,
        instance: &Instance,
        fields: Fields,
        given: SymbolTable<Quantity>,
    ) -> Result<Reader<'_>> {
        let flips = [
            ("none", Vec3::ZERO),
            ("x", Vec3::X),
            ("y", Vec3::Y),
            ("z", Vec3::Z),
        ];
        let flips = &flips[..4 - usize::from(self.model.planar)];
        let flip = fields.optional("mirror", |node| {
            node.choice(instance.scope, "mirror axis", flips)
        })?;
        let mirror = flip.map_or(Mat3::IDENTITY, |flip| {
            Mat3::IDENTITY + Mat3::outer(flip, flip) * -2.0
        });
        let scope = &*instance.scope.in_si();
        Ok(Reader {
            prefix: self.register_name(instance)? + ".",
            origin: fields
                .optional("at", |at| self.point(at, scope))?
                .unwrap_or(self.origin),
            axes: self.axes * self.rotation(fields, scope)? * mirror,
            given,
            names: Namespace::new(),
            model: self.model,
            loader: self.loader,
            stretches: self.stretches,
            quotas: self.quotas,
            unknowns: self.unknowns,
        })
    }
}
