//! Decodes the bytecode that TableGen makes of the selection patterns, back into patterns.
//!
//! The bytecode is a tree of checks with one pattern at each leaf. Walking it depth first, with
//! names in place of values, gives the patterns in the order in which LLVM tries them. The
//! instruction set is `SelectionDAGISel::BuiltinOpcodes`.

use anyhow::{Context, Result, bail, ensure};

/// Operand indices from the root down.
pub type Path = Vec<usize>;

/// Numbers are LLVM's.
#[derive(Clone, Debug, PartialEq)]
pub enum Check {
    Node(usize),
    Type(usize),
    Integer(i64),
    Condition(usize),
    NamesType(usize),
    Predicate(usize),
}

/// A value that the bytecode has recorded.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Matched(Path),
    Immediate(Path),
    AddressBase(Path),
    AddressOffset(Path),
    Transform(usize, Box<Value>),
    Integer { value: i64, ty: usize },
    Register(usize),
    Node(Node),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub opcode: usize,
    pub types: Vec<usize>,
    pub operands: Vec<Value>,
    pub chain: bool,
    pub glue_in: bool,
    pub glue_out: bool,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub checks: Vec<(Path, Check)>,
    pub requirement: Option<usize>,
    /// A node, or a matched value that replaces the root.
    pub result: Value,
}

/// What the instructions from the start of the table to some point have established.
#[derive(Clone, Default)]
struct State {
    at: Path,
    checks: Vec<(Path, Check)>,
    requirement: Option<usize>,
    recorded: Vec<Value>,
}

pub struct Decoder<'a> {
    pub table: &'a [u8],
    /// The enumerators of `BuiltinOpcodes`.
    pub names: &'a [String],
    /// LLVM's numbers of `i8`, `i16`, `i32` and `i64`, which some instructions imply.
    pub integer_types: [usize; 4],
    pub position: usize,
}

impl Decoder<'_> {
    pub fn patterns(mut self) -> Result<Vec<Pattern>> {
        let mut patterns = Vec::new();
        let walked = self.walk(State::default(), &mut patterns);
        walked.with_context(|| format!("at byte {} of the matcher table", self.position))?;
        ensure!(self.position + 1 == self.table.len(), "the matcher table goes on past its end");
        Ok(patterns)
    }

    fn byte(&mut self) -> Result<usize> {
        self.position += 1;
        Ok((*self.table.get(self.position - 1).context("the table is cut short")?).into())
    }

    fn word(&mut self) -> Result<usize> {
        Ok(self.byte()? | (self.byte()? << 8))
    }

    /// A LEB128 number, and its width.
    fn groups(&mut self) -> Result<(u64, u32)> {
        let (mut value, mut bits) = (0, 0);
        loop {
            let byte = self.byte()? as u64;
            value |= (byte & 0x7f).unbounded_shl(bits);
            bits += 7;
            if byte < 0x80 {
                return Ok((value, bits.min(64)));
            }
        }
    }

    fn unsigned(&mut self) -> Result<usize> {
        Ok(self.groups()?.0 as usize)
    }

    fn signed(&mut self) -> Result<i64> {
        let (value, bits) = self.groups()?;
        Ok((value << (64 - bits)) as i64 >> (64 - bits))
    }

    /// A number that short forms of an instruction have in their name.
    fn or_byte(&mut self, implied: Option<usize>) -> Result<usize> {
        implied.map_or_else(|| self.byte(), Ok)
    }

    /// The type that a name ending in `I32` implies, or else the next one in the table.
    fn ty(&mut self, suffix: &str) -> Result<usize> {
        let implied = ["I8", "I16", "I32", "I64"].iter().position(|name| *name == suffix);
        implied.map(|index| self.integer_types[index]).map_or_else(|| self.unsigned(), Ok)
    }

    fn recorded(&mut self, state: &State, implied: Option<usize>) -> Result<Value> {
        let index = self.or_byte(implied)?;
        state.recorded.get(index).cloned().context("no such value was recorded")
    }

    fn matched(&mut self, state: &State, implied: Option<usize>) -> Result<Path> {
        match self.recorded(state, implied)? {
            Value::Matched(path) => Ok(path),
            other => bail!("{other:?} is not a matched value"),
        }
    }

    fn walk(&mut self, mut state: State, patterns: &mut Vec<Pattern>) -> Result<()> {
        loop {
            let name = self.names.get(self.byte()?).context("unknown instruction")?;
            let name = name.trim_start_matches("OPC_");
            if let "Scope" | "SwitchOpcode" | "SwitchType" = name {
                return self.branches(name, &state, patterns);
            }
            if let Some(result) = self.step(name, &mut state).context(name.to_owned())? {
                let State { checks, requirement, .. } = state;
                patterns.push(Pattern { checks, requirement, result });
                return Ok(());
            }
        }
    }

    fn branches(&mut self, kind: &str, state: &State, patterns: &mut Vec<Pattern>) -> Result<()> {
        while let size @ 1.. = self.unsigned()? {
            let mut branch = state.clone();
            match kind {
                "SwitchOpcode" => branch.checks.push((state.at.clone(), Check::Node(self.word()?))),
                "SwitchType" => {
                    branch.checks.push((state.at.clone(), Check::Type(self.unsigned()?)))
                }
                _ => {}
            }
            let end = self.position + size;
            self.walk(branch, patterns)?;
            ensure!(self.position == end, "a branch does not end where it should");
        }
        Ok(())
    }

    /// Runs one instruction. The last of a pattern gives its result.
    fn step(&mut self, name: &str, state: &mut State) -> Result<Option<Value>> {
        let (stem, number, suffix) = split_name(name);
        let child = |state: &State| state.at.iter().copied().chain(number).collect::<Path>();
        match (stem, suffix) {
            ("RecordNode" | "RecordChild", "") => state.recorded.push(Value::Matched(child(state))),
            // Only a root has a chain, glue or a memory operand in NVPTX's patterns.
            ("RecordMemRef" | "CaptureGlueInput", "") if state.at.is_empty() => {}
            ("EmitMergeInputChains", "_0" | "_1") => {
                let path = self.matched(state, Some(usize::from(suffix == "_1")))?;
                ensure!(path.is_empty(), "the chain is not the root's");
            }
            ("MoveChild", "") => state.at.push(self.or_byte(number)?),
            ("MoveParent", "") => drop(state.at.pop()),
            ("MoveSibling", "") => {
                *state.at.last_mut().context("at the root")? = self.or_byte(number)?
            }
            ("CheckPatternPredicate", "") => {
                ensure!(state.requirement.is_none(), "a second requirement");
                state.requirement = Some(self.or_byte(number)?);
            }
            ("CheckPredicate", "") => {
                state.checks.push((state.at.clone(), Check::Predicate(self.or_byte(number)?)));
            }
            ("CheckComplexPat", "") if number == Some(0) => {
                let path = self.matched(state, None)?;
                state
                    .recorded
                    .extend([Value::AddressBase(path.clone()), Value::AddressOffset(path)]);
            }
            ("CheckChild", what) => state.checks.push((child(state), self.check(what)?)),
            ("MorphNodeTo", _) => return Ok(Some(self.node(state, number, suffix)?)),
            ("CompleteMatch", "") => {
                ensure!(self.byte()? == 1, "several results");
                return Ok(Some(self.recorded(state, None)?));
            }
            _ => match name.strip_prefix("Check") {
                Some(what) => state.checks.push((state.at.clone(), self.check(what)?)),
                None => state.recorded.push(self.emit(name, state)?),
            },
        }
        Ok(None)
    }

    fn check(&mut self, what: &str) -> Result<Check> {
        Ok(match what {
            "Opcode" => Check::Node(self.word()?),
            "Type" | "TypeI32" | "TypeI64" => Check::Type(self.ty(&what["Type".len()..])?),
            "Integer" => Check::Integer(self.signed()?),
            "CondCode" => Check::Condition(self.byte()?),
            "ValueType" => Check::NamesType(self.unsigned()?),
            _ => bail!("unsupported check"),
        })
    }

    fn emit(&mut self, name: &str, state: &State) -> Result<Value> {
        if let Some(suffix) = name.strip_prefix("EmitInteger") {
            return Ok(Value::Integer { ty: self.ty(suffix)?, value: self.signed()? });
        }
        Ok(match split_name(name) {
            ("EmitRegisterI", Some(32), "") => Value::Register(self.byte()?),
            ("EmitConvertToTarget", index, "") => Value::Immediate(self.matched(state, index)?),
            ("EmitNodeXForm", ..) => {
                Value::Transform(self.byte()?, self.recorded(state, None)?.into())
            }
            ("EmitNode", Some(1), "None") => self.node(state, Some(1), "None")?,
            _ => bail!("unsupported instruction"),
        })
    }

    fn node(&mut self, state: &State, results: Option<usize>, suffix: &str) -> Result<Value> {
        let opcode = self.word()?;
        let implied = [("None", 0), ("Chain", 1), ("GlueInput", 2), ("GlueOutput", 4)];
        let flags =
            self.or_byte(implied.iter().find(|(name, _)| *name == suffix).map(|row| row.1))?;
        ensure!(flags < 16, "a variadic instruction");
        let types = (0..self.or_byte(results)?).map(|_| self.unsigned()).collect::<Result<_>>()?;
        let operands = (0..self.byte()?).map(|_| {
            let index = self.unsigned()?;
            self.recorded(state, Some(index))
        });
        let [chain, glue_in, glue_out] = [1, 2, 4].map(|bit| flags & bit != 0);
        let operands = operands.collect::<Result<_>>()?;
        Ok(Value::Node(Node { opcode, types, operands, chain, glue_in, glue_out }))
    }
}

/// `CheckChild1TypeI32` as `CheckChild`, 1 and `TypeI32`.
fn split_name(name: &str) -> (&str, Option<usize>, &str) {
    let (stem, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
    let suffix = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    (stem, rest[..rest.len() - suffix.len()].parse().ok(), suffix)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(table: &[u8]) -> Result<Vec<Pattern>> {
        let names =
            "Scope RecordChild1 CheckChild0Integer CheckTypeI32 MorphNodeTo1Chain CheckSame";
        let names: Vec<_> = names.split(' ').map(str::to_owned).collect();
        Decoder { table, names: &names, integer_types: [5, 6, 7, 8], position: 0 }.patterns()
    }

    #[test]
    fn each_branch_is_a_pattern_with_the_checks_above_it() {
        let table = [1, 0, 8, 2, 0x7f, 4, 9, 0, 7, 1, 0, 6, 3, 4, 10, 0, 7, 0, 0, 0];
        let [first, second] = &decode(&table).unwrap()[..] else { panic!("two patterns") };
        assert_eq!(first.checks, [(vec![0], Check::Integer(-1))]);
        assert_eq!(second.checks, [(vec![], Check::Type(7))]);
        let Value::Node(node) = &first.result else { panic!("a node") };
        assert_eq!((node.opcode, node.chain), (9, true));
        assert_eq!(node.operands, [Value::Matched(vec![1])]);
    }

    #[test]
    fn an_unsupported_instruction_is_an_error() {
        let error = format!("{:#}", decode(&[1, 5, 0]).unwrap_err());
        assert_eq!(error, "at byte 2 of the matcher table: CheckSame: unsupported check");
    }
}
