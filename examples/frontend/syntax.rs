//! The syntax tree of the kernel language, and a parser for it.
//!
//! ```text
//! item      = "shared" NAME ":" scalar "[" INT "]" ";"
//!           | "kernel" NAME "(" [NAME ":" ["*"] scalar {"," ...}] ")" block
//! statement = "let" NAME "=" expr ";" | NAME ["[" expr "]"] "=" expr ";" | "barrier" ";"
//!           | "if" expr block ["else" block] | "while" expr block
//!           | "for" NAME "in" expr "to" expr block
//! expr      = numbers, names, `a[i]` and parentheses, joined by && == != < <= > >= + - * / %
//! scalar    = "i32" | "f32"
//! ```
//!
//! `thread`, `block`, `threads` and `blocks`, with `.x`, `.y` or `.z`, are CUDA's indices and sizes.

use ptxmc::ir::builder::Type;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub enum Item<'a> {
    Shared { name: &'a str, element: Type, len: u64 },
    Kernel { name: &'a str, params: Vec<Param<'a>>, body: Vec<Statement<'a>> },
}

pub struct Param<'a> {
    pub name: &'a str,
    pub scalar: Type,
    pub is_array: bool,
}

pub enum Statement<'a> {
    Let(&'a str, Expr<'a>),
    Assign(&'a str, Expr<'a>),
    Store(&'a str, Expr<'a>, Expr<'a>),
    Barrier,
    If(Expr<'a>, Vec<Self>, Vec<Self>),
    While(Expr<'a>, Vec<Self>),
    For(&'a str, Expr<'a>, Expr<'a>, Vec<Self>),
}

pub enum Expr<'a> {
    Int(i32),
    Float(f64),
    Name(&'a str),
    Index(&'a str, Box<Self>),
    Binary(&'a str, Box<[Self; 2]>),
}

/// The operators, from the loosest to the tightest.
const PRECEDENCE: [&[&str]; 4] =
    [&["&&"], &["==", "!=", "<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];

pub fn parse(source: &str) -> Result<Vec<Item<'_>>> {
    let mut parser = Parser { source, rest: source };
    let mut items = Vec::new();
    while !parser.peek().is_empty() {
        items.push(parser.item()?);
    }
    Ok(items)
}

struct Parser<'a> {
    source: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    /// The next token, which is empty at the end. `#` starts a comment.
    fn peek(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        }
        let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
        let word = self.rest.len() - self.rest.trim_start_matches(is_word).len();
        let is_pair = ["&&", "==", "!=", "<=", ">="].iter().any(|pair| self.rest.starts_with(pair));
        &self.rest[..self.rest.ceil_char_boundary(word.max(1 + usize::from(is_pair)))]
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.rest = &self.rest[if found { token.len() } else { 0 }..];
        found
    }

    /// Takes the next token if `read` makes something of it.
    fn take<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let token = self.peek();
        let Some(value) = read(token) else {
            let line = self.source[..self.source.len() - self.rest.len()].matches('\n').count() + 1;
            return Err(format!("line {line}: expected {what}, found `{token}`").into());
        };
        self.eat(token);
        Ok(value)
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        self.take(&format!("`{token}`"), |found| (found == token).then_some(()))
    }

    fn name(&mut self) -> Result<&'a str> {
        self.take("a name", |token| token.starts_with(char::is_alphabetic).then_some(token))
    }

    fn scalar(&mut self) -> Result<Type> {
        if self.eat("i32") { Ok(Type::I32) } else { self.expect("f32").map(|()| Type::F32) }
    }

    fn item(&mut self) -> Result<Item<'a>> {
        if self.eat("shared") {
            let name = self.name()?;
            self.expect(":")?;
            let element = self.scalar()?;
            self.expect("[")?;
            let len = self.take("a length", |token| token.parse().ok())?;
            self.expect("]")?;
            return self.expect(";").map(|()| Item::Shared { name, element, len });
        }
        self.expect("kernel")?;
        let (name, mut params) = (self.name()?, Vec::new());
        self.expect("(")?;
        while !self.eat(")") {
            if !params.is_empty() {
                self.expect(",")?;
            }
            let name = self.name()?;
            self.expect(":")?;
            params.push(Param { name, is_array: self.eat("*"), scalar: self.scalar()? });
        }
        Ok(Item::Kernel { name, params, body: self.block()? })
    }

    fn block(&mut self) -> Result<Vec<Statement<'a>>> {
        self.expect("{")?;
        let mut statements = Vec::new();
        while !self.eat("}") {
            statements.push(self.statement()?);
        }
        Ok(statements)
    }

    fn statement(&mut self) -> Result<Statement<'a>> {
        Ok(match self.name()? {
            "barrier" => self.expect(";").map(|()| Statement::Barrier)?,
            "if" => Statement::If(
                self.expr(0)?,
                self.block()?,
                if self.eat("else") { self.block()? } else { Vec::new() },
            ),
            "while" => Statement::While(self.expr(0)?, self.block()?),
            "for" => Statement::For(
                self.name()?,
                self.between("in", "to")?,
                self.expr(0)?,
                self.block()?,
            ),
            "let" => Statement::Let(self.name()?, self.between("=", ";")?),
            name if self.peek() == "[" => {
                Statement::Store(name, self.between("[", "]")?, self.between("=", ";")?)
            }
            name => Statement::Assign(name, self.between("=", ";")?),
        })
    }

    fn between(&mut self, open: &str, close: &str) -> Result<Expr<'a>> {
        self.expect(open)?;
        let expr = self.expr(0)?;
        self.expect(close).map(|()| expr)
    }

    fn expr(&mut self, level: usize) -> Result<Expr<'a>> {
        let Some(operators) = PRECEDENCE.get(level) else { return self.operand() };
        let mut left = self.expr(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator)) {
            left = Expr::Binary(operator, Box::new([left, self.expr(level + 1)?]));
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expr<'a>> {
        if self.peek() == "(" {
            return self.between("(", ")");
        } else if self.peek().starts_with(char::is_numeric) {
            return self.take("a number", |token| {
                token.parse().map(Expr::Int).or(token.parse().map(Expr::Float)).ok()
            });
        }
        let name = self.name()?;
        Ok(if self.peek() == "[" {
            Expr::Index(name, Box::new(self.between("[", "]")?))
        } else {
            Expr::Name(name)
        })
    }
}
