//! The entities at the top level of a module.

use super::metadata::AttachmentList;
use super::{Kind, Parser, Token, attrs, name_of, span_of};
use crate::ir::{AttrSet, GlobalId, GlobalKind, Linkage, Module, TypeId, UnnamedAddr, Visibility};
use crate::{Error, Result};

/// Takes a function, and the types and the names of its parameters.
type BodyReader<'a, 'r> =
    dyn FnMut(&mut Parser<'a>, GlobalId, &[TypeId], &[Option<Token<'a>>]) -> Result<()> + 'r;

/// The keywords that all kinds of global start with.
struct Prefix {
    linkage: Option<Linkage>,
    dso_local: bool,
    visibility: Visibility,
}

impl<'a> Parser<'a> {
    pub(super) fn top_level(&mut self) -> Result<()> {
        if self.at_metadata() {
            return self.metadata_definition();
        }
        match self.token().kind {
            Kind::Local => return self.type_definition(),
            Kind::Global => return self.variable_or_alias(),
            Kind::Comdat => {
                self.bump();
                self.expect(b'=')?;
                self.expect_word("comdat")?;
                return self.take(Kind::Word, "a selection kind").map(drop);
            }
            Kind::Punct(b'^') => {
                self.skip_line();
                return Ok(());
            }
            _ => {}
        }
        if self.at_function() {
            self.function(&mut Self::function_body)
        } else if self.eat_word("attributes") {
            self.attribute_group()
        } else {
            self.module_property()
        }
    }

    /// Passes over a summary entry, which only a linker reads.
    fn skip_line(&mut self) {
        let rest = &self.text[self.start()..];
        self.skip(rest.find('\n').unwrap_or(rest.len()));
    }

    fn module_property(&mut self) -> Result<()> {
        let assigned = |this: &mut Self| this.expect(b'=').and_then(|()| this.string());
        if self.eat_word("source_filename") {
            self.cx.source_filename = assigned(self)?.into_owned();
        } else if self.eat_word("module") {
            self.expect_word("asm")?;
            let line = self.string()?;
            self.cx.append_module_asm(&line);
        } else if self.at_word("uselistorder") || self.at_word("uselistorder_bb") {
            self.skip_line();
        } else if !self.eat_word("target") {
            return Err(self.expected("a function, a global, a type, attributes or metadata"));
        } else if self.eat_word("datalayout") {
            assigned(self)?;
        } else {
            self.expect_word("triple")?;
            let (start, triple) = (self.peek().start, assigned(self)?);
            self.cx.triple_span = Some(self.span_from(start));
            self.cx.set_triple(&triple);
        }
        Ok(())
    }

    fn prefix(&mut self) -> Prefix {
        let linkage = self.eat_keyword(Linkage::from_keyword);
        let dso_local = !self.eat_word("dso_preemptable") && self.eat_word("dso_local");
        let visibility = self.eat_keyword(Visibility::from_keyword).unwrap_or(Visibility::Default);
        self.bump_if(matches!(self.word(), "dllimport" | "dllexport"));
        Prefix { linkage, dso_local, visibility }
    }

    fn define_global(
        &mut self,
        name: &Token<'a>,
        prefix: &Prefix,
        kind: GlobalKind,
        ty: TypeId,
        space: u32,
    ) -> Result<GlobalId> {
        let key = self.key_of(name);
        let id = self.globals.define(key, || self.cx.reserve_global(&name_of(name), space));
        let id = id.ok_or_else(|| self.invalid_at(span_of(name), "is defined twice"))?;
        if self.cx[id].space != space {
            let problem =
                format!("is in address space {space}, but was used in {}", self.cx[id].space);
            return Err(self.invalid_at(span_of(name), &problem));
        }
        self.cx.place_global(id, kind, ty);
        let global = &mut self.cx[id];
        global.linkage = prefix.linkage.unwrap_or(Linkage::External);
        global.dso_local = prefix.dso_local;
        global.visibility = prefix.visibility;
        global.span = Some(span_of(name));
        Ok(id)
    }

    fn variable_or_alias(&mut self) -> Result<()> {
        let name = self.take(Kind::Global, "the name of a global")?;
        self.expect(b'=')?;
        let prefix = self.prefix();
        let thread_local = self.eat_word("thread_local");
        if thread_local && self.at(b'(') {
            self.parenthesized(|this| this.take(Kind::Word, "a storage model"))?;
        }
        let unnamed_addr = self.eat_keyword(UnnamedAddr::from_keyword);
        let id = if self.eat_word("alias") {
            self.alias(&name, &prefix)?
        } else {
            self.variable(&name, &prefix)?
        };
        self.cx[id].thread_local = thread_local;
        self.cx[id].unnamed_addr = unnamed_addr;

        let mut attachments = AttachmentList::new();
        while self.eat(b',') {
            if self.at_metadata() {
                attachments.push(self.attachment()?);
            } else if !self.global_property(id)? {
                return Err(self.expected("a property of a global"));
            }
        }
        self.cx[id].metadata = self.cx.attachments.intern(&attachments);
        let attrs = self.function_attrs(id)?;
        self.cx[id].attrs = self.cx.attr_list(&[attrs]);
        Ok(())
    }

    fn variable(&mut self, name: &Token<'a>, prefix: &Prefix) -> Result<GlobalId> {
        let space = self.address_space()?;
        let externally_initialized = self.eat_word("externally_initialized");
        let is_constant = self.eat_word("constant");
        if self.at_word("ifunc") {
            return Err(self.unsupported_token());
        } else if !is_constant && !self.eat_word("global") {
            return Err(self.expected("`global` or `constant`"));
        }
        let ty = self.ty()?;
        let id = self.define_global(name, prefix, GlobalKind::Variable, ty, space)?;
        if !matches!(prefix.linkage, Some(Linkage::External | Linkage::ExternWeak)) {
            self.cx[id].initializer = Some(self.constant(ty)?);
        }
        self.cx[id].is_constant = is_constant;
        self.cx[id].externally_initialized = externally_initialized;
        Ok(id)
    }

    fn alias(&mut self, name: &Token<'a>, prefix: &Prefix) -> Result<GlobalId> {
        let ty = self.type_then_comma()?;
        let is_expression =
            matches!(self.word(), "bitcast" | "getelementptr" | "addrspacecast" | "inttoptr");
        let target =
            if is_expression { self.expression(TypeId::PTR)? } else { self.typed_constant()? };
        let space = self.cx.address_space(self.cx[target].ty).unwrap_or(0);
        let id = self.define_global(name, prefix, GlobalKind::Alias, ty, space)?;
        self.cx[id].initializer = Some(target);
        Ok(id)
    }

    /// Reads one property, if one comes next.
    fn global_property(&mut self, id: GlobalId) -> Result<bool> {
        if self.eat_word("align") {
            self.cx[id].align = Some(self.alignment()?);
        } else if self.eat_word("section") {
            self.cx[id].section = Some(self.symbol()?);
        } else if self.eat_word("comdat") {
            let mut name = self.cx[id].name;
            if self.at(b'(') {
                let comdat = self.parenthesized(|this| this.take(Kind::Comdat, "a comdat"))?;
                name = self.cx.symbol(&comdat.unescaped());
            }
            self.cx[id].comdat = Some(name);
        } else if self.bump_if(matches!(self.word(), "partition" | "code_model" | "gc")) {
            self.string()?;
        } else if matches!(self.word(), "prefix" | "prologue") {
            return Err(self.unsupported_token());
        } else {
            return Ok(self.bump_if(self.word().contains("sanitize_")));
        }
        Ok(true)
    }

    pub(super) fn at_function(&self) -> bool {
        self.at_word("define") || self.at_word("declare")
    }

    /// A declaration, or a definition whose body is left to `body`.
    pub(super) fn function(&mut self, body: &mut BodyReader<'a, '_>) -> Result<()> {
        let has_body = self.eat_word("define");
        if !has_body {
            self.expect_word("declare")?;
        }
        let declared_metadata = self.function_attachments()?;
        let prefix = self.prefix();
        let convention = self.calling_convention()?;
        let mut sets = vec![AttrSet::default(), self.param_attrs()?];
        let ret = self.ty()?;
        let name = self.take(Kind::Global, "the name of a function")?;

        let (mut types, mut names, mut variadic) = (Vec::new(), Vec::new(), false);
        self.expect(b'(')?;
        self.list(b')', |this| {
            variadic = this.ellipsis()?;
            if !variadic {
                types.push(this.ty()?);
                sets.push(this.param_attrs()?);
                names.push(this.eat_kind(Kind::Local));
            }
            Ok(())
        })?;
        let signature = self.cx.function_type(ret, &types, variadic);
        self.cx.check_type(signature).map_err(|error| error.at(span_of(&name)))?;
        let unnamed_addr = self.eat_keyword(UnnamedAddr::from_keyword);
        let space = self.address_space()?;

        let id = self.define_global(&name, &prefix, GlobalKind::Function, signature, space)?;
        sets[0] = self.function_attrs(id)?;
        while self.global_property(id)? {}
        let personality =
            self.eat_word("personality").then(|| self.typed_constant()).transpose()?;
        self.cx[id].attrs = self.cx.attr_list(&sets);
        self.cx[id].metadata =
            if has_body { self.function_attachments()? } else { declared_metadata };
        if let Some(routine) = personality {
            self.cx.set_personality(id, routine);
        }
        self.cx[id].convention = convention;
        self.cx[id].unnamed_addr = unnamed_addr;
        self.cx[id].has_body = has_body;
        if has_body {
            let in_function = |error: Error| error.in_function(name.unescaped());
            body(self, id, &types, &names).map_err(in_function)?;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Module> {
        self.refresh_layouts();
        self.check_defined(self.named_types.first_undefined(|_| true))?;
        self.check_defined(self.nodes.first_undefined(|_| true))?;
        // Intrinsics need no declaration; the upgrade makes one from their calls.
        let needs_declaration = |global| !self.cx.global_name(global).starts_with("llvm.");
        self.check_defined(self.globals.first_undefined(needs_declaration))?;

        let mut module = Module { cx: self.cx, bodies: Default::default() };
        for (id, body) in self.bodies {
            *module.bodies.grow_to(id) = body;
        }
        attrs::apply_groups(&mut module, &self.groups, &self.group_uses);
        Ok(module)
    }
}
