//! What statements say: plain data that borrows its names from the module's text.

use std::fmt;

use super::Instruction;
use super::isa::Modifier;

/// The meaning of one statement.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Syntax<'a> {
    /// A comment between statements, with its delimiters, or a `#line` marker.
    Comment(&'a str),
    /// `.version`: the major and the minor number.
    Version(u32, u32),
    /// `.target`: the architecture and the options.
    Target(Vec<&'a str>),
    /// `.address_size`.
    AddressSize(i64),
    /// `.file`: the number and the name, without its quotes.
    File(i64, &'a str),
    /// `.loc`.
    Location(Location<'a>),
    /// `.pragma`: the strings, without their quotes.
    Pragma(Vec<&'a str>),
    /// `.alias`: the new name and the function that it stands for.
    Alias(&'a str, &'a str),
    /// A declaration of one or more variables or registers.
    Variables(Vec<Variable<'a>>),
    /// The header of a function. A body, if it has one, follows as a block.
    Function(Signature<'a>),
    /// The `{` that opens a body, a scope or a section.
    Open,
    /// The `}` that closes one.
    Close,
    /// A label.
    Label(&'a str),
    /// An instruction.
    Instruction(Instruction<'a>),
    /// `.branchtargets`: the name of the list, and its labels.
    BranchTargets(&'a str, Vec<&'a str>),
    /// `.calltargets`: the name of the list, and its functions.
    CallTargets(&'a str, Vec<&'a str>),
    /// `.callprototype`, with its label as the name.
    Prototype(Signature<'a>),
    /// `.section`, with its name. The contents follow as a block.
    Section(&'a str),
    /// A line of a section: the type, and the values.
    Data(Modifier, Vec<Initializer<'a>>),
    /// An `@@DWARF` line, which PTX had before `.section`.
    Dwarf(&'a str),
    /// Text that is not PTX. Only [`Module::read_lenient`](super::Module::read_lenient) keeps any.
    Invalid,
}

/// A place in the source program.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location<'a> {
    /// The number of a `.file`.
    pub file: i64,
    /// The line.
    pub line: i64,
    /// The column.
    pub column: i64,
    /// For inlined code, the label of the function's name, and the file, line and column of the call.
    pub inlined: Option<(&'a str, [i64; 3])>,
}

/// Who can see a function or a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Linkage {
    /// No directive: this module alone.
    Internal,
    /// `.extern`: defined in another module.
    Extern,
    /// `.visible`.
    Visible,
    /// `.weak`.
    Weak,
    /// `.common`.
    Common,
}

/// A state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Space {
    /// `.reg`.
    Reg,
    /// `.const`.
    Const,
    /// `.global`.
    Global,
    /// `.local`.
    Local,
    /// `.param`.
    Param,
    /// `.shared`.
    Shared,
    /// `.tex`, from before PTX 1.5.
    Tex,
}

impl Space {
    const NAMES: [(&str, Self); 7] = [
        ("reg", Self::Reg),
        ("const", Self::Const),
        ("global", Self::Global),
        ("local", Self::Local),
        ("param", Self::Param),
        ("shared", Self::Shared),
        ("tex", Self::Tex),
    ];

    /// The space of a name without its dot. A qualifier after `::` makes no difference.
    pub(super) fn from_name(name: &str) -> Option<Self> {
        let name = name.split(':').next()?;
        Self::NAMES.iter().find(|row| row.0 == name).map(|row| row.1)
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".{}", Self::NAMES[*self as usize].0)
    }
}

/// A variable, a parameter, a register or a range of registers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Variable<'a> {
    /// The name, or the prefix of a range.
    pub name: &'a str,
    /// The linkage.
    pub linkage: Linkage,
    /// The state space.
    pub space: Space,
    /// The type of a scalar element.
    pub ty: Modifier,
    /// The length of a vector; 1 for a scalar.
    pub lanes: u32,
    /// The alignment in bytes, if stated.
    pub align: Option<u64>,
    /// `N` in `%r<N>`.
    pub range: Option<u64>,
    /// The dimensions of an array; `None` where the brackets are empty.
    pub dimensions: Vec<Option<u64>>,
    /// What `.ptr` says of a kernel parameter: the space and the alignment of its target.
    pub pointer: Option<(Option<Space>, Option<u64>)>,
    /// The names in `.attribute(...)`, such as `.managed`.
    pub attributes: Vec<&'a str>,
    /// The initial value.
    pub initializer: Option<Initializer<'a>>,
}

impl Variable<'_> {
    /// The size in bytes, unless a dimension is left open or the size overflows.
    pub fn size(&self) -> Option<u64> {
        let element = u64::from(self.ty.bits()?.div_ceil(8) * self.lanes);
        self.dimensions.iter().try_fold(element, |size, &length| size.checked_mul(length?))
    }
}

/// The value of a constant expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Constant {
    /// An integer; an unsigned one wraps.
    Int(i64),
    /// The bits of a `0f` literal.
    F32(u32),
    /// The bits of a `0d` literal, a decimal fraction, or the result of arithmetic.
    F64(u64),
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::F32(bits) => write!(f, "0f{bits:08X}"),
            Self::F64(bits) => write!(f, "0d{bits:016X}"),
        }
    }
}

/// The initial value of a variable, or a value in a section.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Initializer<'a> {
    /// A number.
    Constant(Constant),
    /// The address of a variable, function, label or section.
    #[non_exhaustive]
    Address {
        /// Whose address.
        name: &'a str,
        /// Bytes to add.
        offset: i64,
        /// Whether it is converted with `generic()`.
        generic: bool,
        /// The byte that is picked, as in `0xFF00(name)`.
        mask: Option<u64>,
    },
    /// The distance from the second label to the first.
    Difference(&'a str, &'a str),
    /// A field of a texture, sampler or surface, and its value as written.
    Field(&'a str, &'a str),
    /// Values in braces.
    List(Vec<Initializer<'a>>),
}

/// The header of a kernel, a function or a call prototype.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Signature<'a> {
    /// The name.
    pub name: &'a str,
    /// The linkage.
    pub linkage: Linkage,
    /// Whether it is an `.entry`.
    pub is_kernel: bool,
    /// Whether a body follows.
    pub is_definition: bool,
    /// The return parameters.
    pub results: Vec<Variable<'a>>,
    /// The parameters.
    pub parameters: Vec<Variable<'a>>,
    /// Directives such as `.maxntid` and `.noreturn`, each with its numbers.
    pub directives: Vec<(&'a str, Vec<i64>)>,
}
