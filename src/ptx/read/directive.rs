//! The grammar of statements: labels, directives, declarations and function headers.

use super::lexer::Kind;
use super::parser::Parser;
use crate::ptx::isa::Modifier;
use crate::ptx::{Linkage, Location, Operand, Signature, Space, Syntax, Variable};
use crate::{Error, Result};

/// The directives that may follow a parameter list, and how many numbers each takes at most.
const FUNCTION_DIRECTIVES: [(&str, usize); 12] = [
    (".abi_preserve", 1),
    (".abi_preserve_control", 1),
    (".blocksareclusters", 0),
    (".explicitcluster", 0),
    (".maxclusterrank", 1),
    (".maxnctapersm", 1),
    (".maxnreg", 1),
    (".maxntid", 3),
    (".minnctapersm", 1),
    (".noreturn", 0),
    (".reqnctapercluster", 3),
    (".reqntid", 3),
];

impl<'a> Parser<'a> {
    /// The next statement. An instruction takes over the allocation of `spare`, which is empty.
    #[inline]
    pub(in crate::ptx) fn statement(&mut self, spare: &mut Vec<Operand<'a>>) -> Result<Syntax<'a>> {
        match self.token.kind {
            Kind::Word => {
                let first = self.token;
                let word = self.take();
                if !self.eat(b':') {
                    return self
                        .instruction(None, word, std::mem::take(spare))
                        .map(Syntax::Instruction);
                }
                if word.contains('.') {
                    return Err(Error::invalid("a label cannot hold a dot").at(first.span()));
                }
                self.labelled(word)
            }
            Kind::Punct(b'@') => self.guarded(std::mem::take(spare)).map(Syntax::Instruction),
            Kind::Directive => self.directive(),
            Kind::Dwarf => Ok(Syntax::Dwarf(self.take())),
            Kind::Punct(brace @ (b'{' | b'}')) => {
                self.advance();
                Ok(if brace == b'{' { Syntax::Open } else { Syntax::Close })
            }
            _ => Err(self.unexpected("a statement")),
        }
    }

    fn labelled(&mut self, label: &'a str) -> Result<Syntax<'a>> {
        let syntax = if self.eat_text(".branchtargets") {
            Syntax::BranchTargets(label, self.commas(Self::branch_target)?)
        } else if self.eat_text(".calltargets") {
            Syntax::CallTargets(label, self.commas(|parser| parser.name("a function"))?)
        } else if self.eat_text(".callprototype") {
            Syntax::Prototype(Signature {
                name: label,
                ..self.signature(Linkage::Internal, false)?
            })
        } else {
            return Ok(Syntax::Label(label));
        };
        self.expect(b';').map(|()| syntax)
    }

    /// A label, or a range of labels as written: `L<4>`.
    fn branch_target(&mut self) -> Result<&'a str> {
        let start = self.token.start;
        self.name("a label")?;
        if self.eat(b'<') {
            self.integer_literal()?;
            self.expect(b'>')?;
        }
        Ok(&self.source[start..self.last_end])
    }

    fn directive(&mut self) -> Result<Syntax<'a>> {
        let parse: fn(&mut Self) -> Result<Syntax<'a>> = match self.text() {
            ".loc" => Self::location,
            ".b8" => |parser| parser.data(Modifier::B8),
            ".b16" => |parser| parser.data(Modifier::B16),
            ".b32" => |parser| parser.data(Modifier::B32),
            ".b64" => |parser| parser.data(Modifier::B64),
            ".version" => Self::version,
            ".target" => |parser| parser.commas(|p| p.name("a target")).map(Syntax::Target),
            ".address_size" => |parser| parser.integer_literal().map(Syntax::AddressSize),
            ".file" => Self::file,
            ".pragma" => |parser| parser.pragma().map(Syntax::Pragma),
            ".alias" => Self::alias,
            ".section" => Self::section,
            _ => return self.declaration(),
        };
        self.advance();
        parse(self)
    }

    fn data(&mut self, ty: Modifier) -> Result<Syntax<'a>> {
        Ok(Syntax::Data(ty, self.commas(Self::datum)?))
    }

    fn version(&mut self) -> Result<Syntax<'a>> {
        let numbers = self.text().split_once('.');
        let version =
            numbers.and_then(|(a, b)| Some(Syntax::Version(a.parse().ok()?, b.parse().ok()?)));
        let version = version.ok_or_else(|| self.unexpected("a version such as `8.0`"))?;
        self.advance();
        Ok(version)
    }

    fn file(&mut self) -> Result<Syntax<'a>> {
        let file = Syntax::File(self.integer_literal()?, self.string()?);
        // The time stamp and the size.
        for _ in 0..2 {
            if self.eat(b',') {
                self.integer_literal()?;
            }
        }
        Ok(file)
    }

    fn position(&mut self) -> Result<[i64; 3]> {
        Ok([self.integer_literal()?, self.integer_literal()?, self.integer_literal()?])
    }

    fn keyword(&mut self, word: &str) -> Result<()> {
        if self.eat_text(word) { Ok(()) } else { Err(self.unexpected(&format!("`{word}`"))) }
    }

    fn location(&mut self) -> Result<Syntax<'a>> {
        let [file, line, column] = self.position()?;
        let mut inlined = None;
        if self.eat(b',') {
            self.keyword("function_name")?;
            let label = self.section_name()?;
            self.offset()?;
            self.expect(b',')?;
            self.keyword("inlined_at")?;
            inlined = Some((label, self.position()?));
        }
        Ok(Syntax::Location(Location { file, line, column, inlined }))
    }

    fn pragma(&mut self) -> Result<Vec<&'a str>> {
        let strings = self.commas(Self::string)?;
        self.expect(b';').map(|()| strings)
    }

    fn alias(&mut self) -> Result<Syntax<'a>> {
        let alias = self.name("a function")?;
        self.expect(b',')?;
        let function = self.name("a function")?;
        self.expect(b';').map(|()| Syntax::Alias(alias, function))
    }

    fn section_name(&mut self) -> Result<&'a str> {
        match self.token.kind {
            Kind::Word | Kind::Directive => Ok(self.take()),
            _ => Err(self.unexpected("a name")),
        }
    }

    fn section(&mut self) -> Result<Syntax<'a>> {
        let name = self.section_name()?;
        if self.at(b'{') { Ok(Syntax::Section(name)) } else { Err(self.unexpected("`{`")) }
    }

    fn declaration(&mut self) -> Result<Syntax<'a>> {
        let linkage = match self.text() {
            ".extern" => Linkage::Extern,
            ".visible" => Linkage::Visible,
            ".weak" => Linkage::Weak,
            ".common" => Linkage::Common,
            _ => Linkage::Internal,
        };
        if linkage != Linkage::Internal {
            self.advance();
        }
        let is_kernel = self.eat_text(".entry");
        if is_kernel || self.eat_text(".func") {
            let mut signature = self.signature(linkage, is_kernel)?;
            signature.is_definition = self.at(b'{');
            // Old compilers left out the semicolon, and ptxas still allows that.
            let may_end = matches!(self.token.kind, Kind::Directive | Kind::End);
            if !signature.is_definition && !self.eat(b';') && !may_end {
                return Err(self.unexpected("`{` or `;`"));
            }
            return Ok(Syntax::Function(signature));
        }
        let template = self.variable_type(linkage, "a directive")?;
        let variables = self.commas(|parser| {
            let mut variable = parser.declarator(template.clone())?;
            if parser.eat(b'=') {
                variable.initializer = Some(parser.initializer()?);
            }
            Ok(variable)
        })?;
        self.expect(b';').map(|()| Syntax::Variables(variables))
    }

    fn signature(&mut self, linkage: Linkage, is_kernel: bool) -> Result<Signature<'a>> {
        let attributes = self.attributes()?;
        let mut directives: Vec<_> =
            attributes.into_iter().map(|name| (name, Vec::new())).collect();
        let has_results = !is_kernel && self.eat(b'(');
        let results = if has_results { self.list(b')', Self::parameter)? } else { Vec::new() };
        let name = self.name("the name of the function")?;
        let parameters =
            if self.eat(b'(') { self.list(b')', Self::parameter)? } else { Vec::new() };
        while self.token.kind == Kind::Directive {
            if self.eat_text(".pragma") {
                self.pragma()?;
                continue;
            }
            let Some(row) = FUNCTION_DIRECTIVES.iter().find(|row| row.0 == self.text()) else {
                break;
            };
            let (directive, mut numbers) = (self.take(), Vec::new());
            while numbers.len() < row.1 && (numbers.is_empty() || self.eat(b',')) {
                numbers.push(self.integer_literal()?);
            }
            directives.push((directive, numbers));
        }
        Ok(Signature {
            name,
            linkage,
            is_kernel,
            is_definition: false,
            results,
            parameters,
            directives,
        })
    }

    fn attributes(&mut self) -> Result<Vec<&'a str>> {
        if !self.eat_text(".attribute") {
            return Ok(Vec::new());
        }
        self.expect(b'(')?;
        self.list(b')', |parser| {
            if !matches!(parser.text(), ".managed" | ".unified") {
                return Err(parser.unexpected("`.managed` or `.unified`"));
            }
            let name = parser.take();
            if parser.eat(b'(') {
                parser.list(b')', Self::integer)?;
            }
            Ok(name)
        })
    }

    fn parameter(&mut self) -> Result<Variable<'a>> {
        let template = self.variable_type(Linkage::Internal, "a parameter")?;
        self.declarator(template)
    }

    fn space(&mut self) -> Option<Space> {
        let space = self.text().strip_prefix('.').and_then(Space::from_name)?;
        self.advance();
        Some(space)
    }

    fn alignment(&mut self) -> Result<Option<u64>> {
        if !self.eat_text(".align") {
            return Ok(None);
        }
        self.integer_literal().map(|align| Some(align.cast_unsigned()))
    }

    /// All of a declaration that comes before the first name.
    fn variable_type(&mut self, linkage: Linkage, what: &str) -> Result<Variable<'a>> {
        let early_align = self.alignment()?;
        let space = self.space().ok_or_else(|| self.unexpected(what))?;
        // The constant bank of PTX before 2.2.
        if space == Space::Const && self.eat(b'[') {
            self.list(b']', Self::integer)?;
        }
        let mut attributes = self.attributes()?;
        let mut align = self.alignment()?.or(early_align);
        attributes.extend(self.attributes()?);
        let vector =
            [(".v2", 2), (".v4", 4), (".v8", 8)].into_iter().find(|row| self.eat_text(row.0));
        let ty = self.text().strip_prefix('.').and_then(Modifier::from_name);
        let ty = ty.filter(|ty| ty.bits().is_some()).ok_or_else(|| self.unexpected("a type"))?;
        self.advance();
        let mut pointer = None;
        if self.eat_text(".ptr") {
            // A handle in a parameter points to an image, which is in no state space.
            _ = [".texref", ".surfref", ".samplerref"].iter().any(|kind| self.eat_text(kind));
            pointer = Some((self.space(), self.alignment()?));
        } else if space == Space::Param {
            align = self.alignment()?.or(align);
        }
        Ok(Variable {
            name: "",
            linkage,
            space,
            ty,
            lanes: vector.map_or(1, |row| row.1),
            align,
            range: None,
            dimensions: Vec::new(),
            pointer,
            attributes,
            initializer: None,
        })
    }

    fn declarator(&mut self, mut variable: Variable<'a>) -> Result<Variable<'a>> {
        variable.name = self.name("a name")?;
        if self.eat(b'<') {
            variable.range = Some(self.integer_literal()?.cast_unsigned());
            return self.expect(b'>').map(|()| variable);
        }
        while self.eat(b'[') {
            let length = if self.at(b']') { 0 } else { self.integer_literal()?.cast_unsigned() };
            variable.dimensions.push((length != 0).then_some(length));
            self.expect(b']')?;
        }
        Ok(variable)
    }
}
