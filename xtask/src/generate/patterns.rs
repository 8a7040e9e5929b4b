//! The tables behind the code generator's pattern selector.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;

use super::pool::{self, ListPool};
use super::{intrinsics, names};
use crate::tables::{self, DEFAULT_SET, opcodes, split_words};

/// LLVM's nodes whose variant of `Op` is not just their name in camel case.
const OPS: &str = "\
    ADDC=AddC ADDE=AddE SUBC=SubC SUBE=SubE MULHS=MulHS MULHU=MulHU SDIV=SDiv UDIV=UDiv SREM=SRem \
    UREM=URem SMAX=SMax SMIN=SMin UMAX=UMax UMIN=UMin BITREVERSE=BitReverse SETCC=SetCc \
    SIGN_EXTEND_INREG=SignExtendInReg FADD=FAdd FSUB=FSub FMUL=FMul FDIV=FDiv FREM=FRem FNEG=FNeg \
    FABS=FAbs FSQRT=FSqrt FSIN=FSin FCOS=FCos FTANH=FTanh FLOG2=FLog2 FEXP2=FExp2 FCEIL=FCeil \
    FTRUNC=FTrunc FRINT=FRint FNEARBYINT=FNearbyInt FROUNDEVEN=FRoundEven FFLOOR=FFloor \
    FMINNUM=FMinNum FMAXNUM=FMaxNum FMINIMUM=FMinimum FMAXIMUM=FMaximum FMINIMUMNUM=FMinimumNum \
    FMAXIMUMNUM=FMaximumNum ATOMIC_LOAD_UMIN=AtomicLoadUMin ATOMIC_LOAD_UMAX=AtomicLoadUMax \
    ATOMIC_LOAD_FADD=AtomicLoadFAdd ATOMIC_LOAD_UINC_WRAP=AtomicLoadUIncWrap \
    ATOMIC_LOAD_UDEC_WRAP=AtomicLoadUDecWrap BRCOND=BrCond CALLSEQ_START=CallSeqStart \
    CALLSEQ_END=CallSeqEnd DEBUGTRAP=DebugTrap READCYCLECOUNTER=ReadCycleCounter \
    READSTEADYCOUNTER=ReadSteadyCounter ConstantFP=ConstantFp CONDCODE=CondCode \
    NVPTXISD::BUILD_VECTOR=NvBuildVector NVPTXISD::FCOPYSIGN=NvFCopySign \
    NVPTXISD::DYNAMIC_STACKALLOC=NvDynamicStackAlloc NVPTXISD::STACKSAVE=NvStackSave \
    NVPTXISD::STACKRESTORE=NvStackRestore NVPTXISD::FMAXNUM3=FMaxNum3 NVPTXISD::FMINNUM3=FMinNum3 \
    NVPTXISD::FMAXIMUM3=FMaximum3 NVPTXISD::FMINIMUM3=FMinimum3 NVPTXISD::RET_GLUE=Return";

fn op(node: &str) -> String {
    let listed = OPS.split(' ').find_map(|pair| pair.strip_prefix(node)?.strip_prefix('='));
    let name = node.trim_start_matches("NVPTXISD::");
    if listed.is_some() || name.contains(char::is_lowercase) {
        return listed.unwrap_or(name).to_owned();
    }
    name.split('_').map(|word| word[..1].to_owned() + &word[1..].to_lowercase()).collect()
}

/// The intrinsic that a root is, or that one of LLVM's nodes only carries to its instruction.
fn intrinsic(node: &str) -> Option<String> {
    let own = node.strip_prefix("NVPTXISD::").unwrap_or_default().to_lowercase();
    if node.starts_with("llvm.") {
        Some(intrinsics::constant(node))
    } else if own.starts_with("tcgen05") || own.starts_with("clusterlaunchcontrol") {
        Some(own)
    } else {
        let format = own.strip_prefix("cvt_")?.strip_suffix("_f32x4_rs_sf")?;
        Some(format!("f32x4_to_{format}_rs_satfinite"))
    }
}

/// Where LLVM has a node of its own for an intrinsic, the code generator keeps the call, which has
/// the intrinsic's number before its arguments. So each path of the pattern starts one further on.
fn with_intrinsic_number(root: &str, words: &str) -> String {
    if root.starts_with("llvm.") || intrinsic(root).is_none() {
        return words.to_owned();
    }
    let shifted = words.split('@').enumerate().map(|(index, part)| {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
        match part[..part.len() - rest.len()].parse::<u32>() {
            Ok(operand) if index > 0 => format!("{}{rest}", operand + 1),
            _ => part.to_owned(),
        }
    });
    shifted.collect::<Vec<_>>().join("@")
}

fn vt(name: &str) -> String {
    format!("Vt::{}", if name == "ch" { "OTHER".to_owned() } else { name.to_uppercase() })
}

/// `0.2` as a byte for each step, one more than its index, the first step lowest.
fn path(text: &str) -> Result<String> {
    let steps = text.split_terminator('.').rev();
    let steps = steps.map(|step| Ok(step.parse::<u32>()? + 1)).collect::<Result<Vec<_>>>()?;
    anyhow::ensure!(steps.len() <= 4, "the path `{text}` is too long");
    Ok(format!("{:#x}", steps.into_iter().fold(0, |path, step| (path << 8) | step)))
}

fn check(word: &str) -> Result<String> {
    let at = word.find(['=', ':', '#', '~', '?']).context("malformed check")?;
    let argument = &word[at + 1..];
    let test = match &word[at..=at] {
        "=" if argument.starts_with("llvm.") => {
            format!("Calls(N::{})", intrinsics::constant(argument))
        }
        "=" => format!("Is(Op::{})", op(argument)),
        ":" => format!("HasType({})", vt(argument)),
        "#" => format!("Equals({argument})"),
        "~" => format!("NamesType({})", vt(argument)),
        _ => argument.to_owned(),
    };
    Ok(format!("({}, {test})", path(&word[1..at])?))
}

fn operand(word: &str, constants: &HashMap<&str, String>) -> Result<String> {
    Ok(if let Some((how, at)) = word.split_once('@') {
        format!("E::From({}, T::{})", path(at)?, if how.is_empty() { "Itself" } else { how })
    } else if let Some((value, ty)) = word.split_once(':') {
        format!("E::Int({value}, {})", vt(ty))
    } else if let [name, count, ty] = word.split('/').collect::<Vec<_>>()[..] {
        format!(
            "E::Inst(O::{}, {count}, {})",
            constants.get(name).context("unknown opcode")?,
            vt(ty)
        )
    } else if let Some(number) = word.strip_prefix("%envreg") {
        format!("E::EnvReg({number})")
    } else {
        match word {
            "chain" => "E::Chain".to_owned(),
            "glue" => "E::Glue".to_owned(),
            _ => bail!("unknown operand `{word}`"),
        }
    })
}

pub fn tables() -> Result<String> {
    let opcodes = opcodes::read(DEFAULT_SET)?;
    let llvm_names = opcodes.iter().map(|opcode| opcode.name.as_str());
    let constants: HashMap<_, _> = llvm_names.zip(names::readable(&opcodes)).collect();
    let [mut checks, mut emits, mut types] = <[ListPool; 3]>::default();
    let mut by_root = IndexMap::<String, Vec<String>>::new();
    let path = tables::path(DEFAULT_SET, "patterns");
    tables::read(&path, |[root, tests, requirement, name, results, operands]| {
        let [tests, operands] = [tests, operands].map(|words| with_intrinsic_number(root, words));
        let (tests, operands) = (tests.as_str(), operands.as_str());
        let tests = checks.add(split_words(tests).map(check).collect::<Result<_>>()?, name);
        let operands = split_words(operands).map(|word| operand(word, &constants));
        let operands = emits.add(operands.collect::<Result<_>>()?, name);
        let results = types.add(split_words(results).map(vt).collect(), name);
        let opcode =
            constants.get(name).map_or("None".to_owned(), |name| format!("Some(O::{name})"));
        let requirement = if requirement == "-" { 0 } else { requirement.parse::<usize>()? + 1 };
        let row = format!("Pattern({tests}, {requirement}, {opcode}, {results}, {operands})");
        let root = intrinsic(root).unwrap_or_else(|| format!("Op::{}", op(root)));
        by_root.entry(root).or_default().push(row);
        Ok(())
    })?;

    let (mut rows, mut arms, mut runs) = (Vec::new(), String::new(), HashMap::new());
    for (root, patterns) in &by_root {
        let run = pool::pack(rows.len(), patterns.len());
        rows.extend(patterns.iter().map(|row| (row.clone(), root)));
        if root.starts_with("Op::") {
            writeln!(arms, "        {root} => {run},")?;
        } else {
            runs.insert(root.as_str(), run);
        }
    }
    let names = intrinsics::read()?.into_iter().map(|[name, ..]| intrinsics::constant(&name));
    let by_intrinsic: Vec<_> =
        names.map(|name| (runs.remove(name.as_str()).unwrap_or(0).to_string(), name)).collect();
    if let Some(root) = runs.keys().min() {
        bail!("no intrinsic is named {root}");
    }
    Ok([
        "use super::Check::{self, *};\n\
         use super::{Emit as E, Pattern, Requirement, Switches as S, Transform as T};\n\
         use crate::dag::{Op, Vt};\n\
         use crate::ir::intrinsic::Nvvm as N;\n\
         use crate::mc::Opcode as O;\n"
            .to_owned(),
        format!("pub(super) fn by_op(op: Op) -> u32 {{\n    match op {{\n{arms}        _ => 0,\n    }}\n}}\n"),
        pool::rows("BY_INTRINSIC", "u32", &by_intrinsic),
        pool::rows("PATTERNS", "Pattern", &rows),
        checks.render("CHECKS", "(u32, Check)"),
        emits.render("EMITS", "E"),
        types.render("TYPES", "Vt"),
        requirements()?,
    ]
    .join("\n"))
}

/// Row 0 always holds; LLVM's predicate N is row N + 1.
fn requirements() -> Result<String> {
    let rows =
        tables::read(&tables::path(DEFAULT_SET, "requirements"), |[_, switches, targets]| {
            Ok((switches.to_owned(), targets.to_owned()))
        })?;
    let sm = |target: &str| target.split(':').next().unwrap_or_default().to_owned();
    let widest = rows.iter().map(|(_, targets)| targets).max_by_key(|targets| targets.len());
    let sms: Vec<_> = split_words(widest.context("no requirements")?).map(sm).collect();
    let always = format!("Requirement(S::empty(), S::empty(), [(0, 255); {}])", sms.len());
    let mut generated = vec![(always, sms.join(" "))];
    for (number, (switches, targets)) in rows.iter().enumerate() {
        let [on, off] = ['+', '-'].map(|sign| {
            let names = split_words(switches).filter_map(|word| word.strip_prefix(sign));
            names
                .map(|name| format!(".union(S::{})", name.to_uppercase().replace('-', "_")))
                .collect::<String>()
        });
        let ranges = sms.iter().map(|name| {
            let range =
                split_words(targets).find_map(|word| word.strip_prefix(name)?.strip_prefix(':'));
            format!("({})", range.unwrap_or("0-0").replace('-', ", "))
        });
        let ranges = ranges.collect::<Vec<_>>().join(", ");
        generated.push((
            format!("Requirement(S::empty(){on}, S::empty(){off}, [{ranges}])"),
            number.to_string(),
        ));
    }
    Ok(pool::rows("REQUIREMENTS", "Requirement", &generated))
}
