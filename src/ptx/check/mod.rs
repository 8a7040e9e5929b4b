//! Finds the errors that ptxas would report, without CUDA.
//!
//! One pass over the statements keeps the names in scope and the module's target. A statement gives
//! one error at most, and a name that is unknown is reported once a function. Limits on resources
//! and anything that takes data flow to see are left to ptxas.

mod call;
mod declaration;
mod header;
mod instruction;
mod operand;
mod scope;
mod special;
mod suggest;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use scope::{Scopes, Symbol};

use super::isa::{Platform, Requirement, Variant};
use super::read::Tag;
use super::{Module, Signature, Statement, Syntax};
use crate::target::SmSuffix;
use crate::{Error, ErrorKind, Result, Span};

impl Module {
    /// The errors that ptxas would give, and a warning for each function that is called but not
    /// defined, in the order of the text.
    ///
    /// ```
    /// use ptxmc::ptx::Module;
    ///
    /// let text = ".version 8.0\n.target sm_80\n.entry k() { mov.b32 %r1, 0; }";
    /// let errors = Module::read(text)?.check();
    /// assert_eq!(errors[0].message(), "`%r1` is not declared");
    /// # Ok::<(), ptxmc::Error>(())
    /// ```
    pub fn check(&self) -> Vec<Error> {
        if let Some(error) = self.wrong_kind() {
            return vec![error];
        }
        let mut checker = Checker::new(self);
        checker.check_opening();
        for statement in self.statements() {
            if let Err(error) = checker.statement(statement) {
                checker.report(error.at(statement.span()));
            }
        }
        checker.check_definitions();
        let mut errors = checker.errors;
        errors.sort_by_key(|error| error.span().map(Span::start));
        errors
    }
}

struct Checker<'a> {
    module: &'a Module,
    errors: Vec<Error>,
    /// Until the header has been seen, and where it is wrong, one that allows nearly everything.
    platform: Platform,
    header: header::Header,
    scopes: Scopes<'a>,
    functions: IndexMap<&'a str, Callee<'a>, rustc_hash::FxBuildHasher>,
    prototypes: Vec<Signature<'a>>,
    /// The function whose header came last, until its body ends.
    current: Option<Signature<'a>>,
    /// Names that are known to be undeclared, or whose declaration could not be read.
    excused: FxHashSet<&'a str>,
    variants: FxHashMap<&'a str, std::rc::Rc<[Variant]>>,
}

/// A function and what has been seen of it.
struct Callee<'a> {
    signature: Signature<'a>,
    is_defined: bool,
    /// The name at its first call.
    first_call: Option<&'a str>,
}

impl<'a> Checker<'a> {
    fn new(module: &'a Module) -> Self {
        Self {
            module,
            errors: module.index().errors.clone(),
            platform: Platform { sm: 100, suffix: SmSuffix::Arch, ptx: header::LATEST_VERSION },
            header: header::Header::default(),
            scopes: Scopes::default(),
            functions: IndexMap::default(),
            prototypes: Vec::new(),
            current: None,
            excused: FxHashSet::default(),
            variants: FxHashMap::default(),
        }
    }

    fn report(&mut self, error: Error) {
        self.errors.push(match &self.current {
            Some(function) => error.in_function(function.name),
            None => error,
        });
    }

    /// An error at a name from the module's text.
    fn error_at(&self, name: &str, message: impl Into<String>) -> Error {
        Error::invalid(message).at(self.module.span_of(name))
    }

    fn statement(&mut self, statement: Statement<'a>) -> Result<()> {
        match statement.syntax() {
            Syntax::Instruction(instruction) => self.instruction(statement, &instruction),
            Syntax::Version(major, minor) => self.version(major, minor),
            Syntax::Target(names) => self.target(&names),
            Syntax::AddressSize(bits) => self.address_size(bits),
            Syntax::Variables(variables) => {
                let results: Vec<_> = variables.iter().map(|v| self.variable(v)).collect();
                results.into_iter().collect()
            }
            Syntax::Function(signature) => self.function(signature),
            Syntax::Alias(alias, function) => self.alias(alias, function),
            Syntax::Open => {
                self.open(statement);
                Ok(())
            }
            Syntax::Close => {
                self.scopes.close();
                if statement.depth() == 0 {
                    self.current = None;
                }
                Ok(())
            }
            Syntax::BranchTargets(_, labels) => self.branch_targets(&labels),
            Syntax::CallTargets(_, functions) => self.call_targets(&functions),
            Syntax::Prototype(signature) => self.signature(&signature),
            Syntax::Location(location) if location.inlined.is_some() => {
                self.require("`inlined_at`", Requirement::since(0, 70))
            }
            Syntax::File(number, _) if !self.header.files.insert(number) => {
                Err(Error::invalid(format!("file {number} is declared twice")))
            }
            Syntax::Data(ty, values) => declaration::data(ty, &values),
            Syntax::Invalid => {
                self.excused.extend(super::read::lexer::words(statement.text()));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Enters a block. Its labels are declared at once, since branches can go forward.
    fn open(&mut self, brace: Statement<'a>) {
        self.scopes.open();
        let depth = brace.depth() + 1;
        if depth == 1 {
            self.declare_parameters();
        }
        if depth > scope::MAX_DEPTH {
            if depth == scope::MAX_DEPTH + 1 {
                let message = format!("blocks are nested more than {} deep", scope::MAX_DEPTH);
                self.report(Error::new(ErrorKind::TooLarge, message).at(brace.span()));
            }
            return;
        }
        let block = brace.following().take_while(|statement| statement.depth() >= depth);
        for statement in
            block.filter(|s| s.depth() == depth && matches!(s.tag(), Tag::Label | Tag::Other))
        {
            if statement.text().starts_with('.') {
                continue;
            }
            let (name, symbol) = match statement.syntax() {
                Syntax::Label(name) => (name, Symbol::Label),
                Syntax::BranchTargets(name, _) => (name, Symbol::BranchTargets),
                Syntax::CallTargets(name, _) => (name, Symbol::CallTargets),
                Syntax::Prototype(signature) => {
                    let entry = (signature.name, Symbol::Prototype(self.prototypes.len()));
                    self.prototypes.push(signature);
                    entry
                }
                _ => continue,
            };
            if let Err(error) = self.declare(name, None, symbol) {
                self.report(error);
            }
        }
    }

    fn declare(&mut self, name: &'a str, range: Option<u64>, symbol: Symbol) -> Result<()> {
        if matches!(name, "_" | "$") {
            return Err(self.error_at(name, format!("`{name}` alone is not a name")));
        }
        if self.scopes.declare(name, range, symbol) {
            return Ok(());
        }
        Err(self.error_at(name, format!("`{name}` is declared twice")))
    }

    /// What a name stands for, or an error with the nearest name that would do.
    fn lookup(&self, name: &str) -> Result<Symbol> {
        self.scopes.lookup(name).ok_or_else(|| {
            let error = self.error_at(name, format!("`{name}` is not declared"));
            match self.scopes.hint(name) {
                Some(hint) => error.help(hint),
                None => error,
            }
        })
    }

    fn require(&self, feature: impl std::fmt::Display, requirement: Requirement) -> Result<()> {
        let (Platform { ptx, .. }, least) = (self.platform, requirement.least_ptx());
        if !requirement.allows_target(self.platform) && self.header.has_target {
            let later = if requirement.specific_targets().is_empty() { " or later" } else { "" };
            let message = format!("{feature} needs {}{later}", requirement.targets());
            return Err(Error::invalid(message).help("change `.target`"));
        }
        if ptx < least {
            let message = format!("{feature} needs PTX {}.{} or later", least / 10, least % 10);
            return Err(Error::invalid(message).help("raise `.version`"));
        }
        Ok(())
    }
}
