//! Reads options in llc's spelling.
//!
//! As in llc, a flag takes one dash or two, and its value follows `=` or is the next argument.
//! A switch takes a value only after `=`.

use super::options::{DivPrecision, FpContract, OptLevel, Options};
use crate::target::Target;
use crate::{Error, Result};

impl Options {
    /// The options that llc's flags stand for, such as `["-O0", "-mcpu=sm_80"]`.
    ///
    /// `--strict-semantics` and `--threads=N` are understood too. Any other flag, and any argument
    /// that is not a flag, is an error.
    pub fn from_flags(flags: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let (options, rest) = Self::from_arguments(flags)?;
        match rest.first() {
            Some(stray) => Err(Error::invalid(format!("`{stray}` is not an option"))),
            None => Ok(options),
        }
    }

    /// Like [`Self::from_flags`], but hands back the arguments that are not flags, `-` among them.
    pub fn from_arguments(
        arguments: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<(Self, Vec<String>)> {
        let mut arguments = arguments.into_iter().map(|argument| argument.as_ref().to_owned());
        let mut parser = Parser::default();
        let mut rest = Vec::new();
        while let Some(argument) = arguments.next() {
            let Some(flag) = argument.strip_prefix('-').filter(|flag| !flag.is_empty()) else {
                rest.push(argument);
                continue;
            };
            let flag = flag.strip_prefix('-').unwrap_or(flag);
            let (name, attached) = match flag.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None if flag.len() > 1 && flag.starts_with('O') => ("O", Some(&flag[1..])),
                None => (flag, None),
            };
            parser.apply(Flag { name, attached, following: &mut arguments })?;
        }
        let Parser { mut options, cpu, features, short_pointers } = parser;
        options.target = Target::from_cpu_and_features(&cpu, &features.join(","))?
            .with_short_pointers(short_pointers);
        Ok((options, rest))
    }
}

/// The options so far. The target is put together last, since its flags come in any order.
#[derive(Default)]
struct Parser {
    options: Options,
    cpu: String,
    features: Vec<String>,
    short_pointers: bool,
}

impl Parser {
    fn apply(&mut self, mut flag: Flag<'_>) -> Result<()> {
        use DivPrecision::{Approx, Full, Ieee, IeeeNoFtz};
        use OptLevel::{O0, O1, O2, O3};
        let options = &mut self.options;
        let flags = &mut options.flags;
        match flag.name {
            "O" => {
                options.opt_level = flag.choice(&[("0", O0), ("1", O1), ("2", O2), ("3", O3)])?
            }
            "mcpu" => self.cpu = flag.text()?,
            "mattr" => self.features.push(flag.text()?),
            "march" => options.arch = Some(flag.one_of(&["nvptx64", "nvptx"])?.into()),
            "mtriple" => options.triple = Some(flag.text()?),
            "filetype" => _ = flag.one_of(&["asm"])?,
            "fp-contract" => {
                use FpContract::{Fast, Off, On};
                options.fp_contract = flag.choice(&[("fast", Fast), ("on", On), ("off", Off)])?;
            }
            "asm-verbose" => options.asm_verbose = flag.switch()?,
            "strict-semantics" => options.strict_semantics = flag.switch()?,
            "threads" => options.threads = flag.number()? as usize,
            "trap-unreachable" => flags.trap_unreachable = flag.switch()?,
            "no-trap-after-noreturn" => flags.no_trap_after_noreturn = flag.switch()?,
            "nvptx-approx-log2f32" => flags.dag.approx_log2f32 = flag.switch()?,
            "nvptx-emit-init-fini-kernel" => flags.emit_init_fini_kernel = flag.switch()?,
            "nvptx-fma-level" => flags.dag.fma_level = Some(flag.number()?),
            "nvptx-force-min-byval-param-align" => {
                flags.force_min_byval_param_align = flag.switch()?;
            }
            "nvptx-lower-global-ctor-dtor-id" => {
                flags.lower_global_ctor_dtor_id = Some(flag.text()?);
            }
            "nvptx-mad-wide-opt" => flags.dag.mad_wide_opt = flag.switch()?,
            "nvptx-no-f16-math" => flags.dag.no_f16_math = flag.switch()?,
            "nvptx-no-f32x2" => flags.dag.no_f32x2 = flag.switch()?,
            "nvptx-prec-divf32" => {
                let levels = [("0", Approx), ("1", Full), ("2", Ieee), ("3", IeeeNoFtz)];
                flags.dag.prec_divf32 = Some(flag.choice(&levels)?);
            }
            "nvptx-prec-sqrtf32" => flags.dag.prec_sqrtf32 = Some(flag.switch()?),
            "nvptx-rsqrt-approx-opt" => flags.dag.rsqrt_approx_opt = flag.switch()?,
            "nvptx-sched4reg" => flags.dag.sched4reg = flag.switch()?,
            // Accepted so that llc's command lines work. They only tune heuristics.
            "nvptx-early-byval-copy" => _ = flag.switch()?,
            "nvptx-traverse-address-aliasing-limit" => _ = flag.number()?,
            "nvptx-short-ptr" => self.short_pointers = flag.switch()?,
            "disable-nvptx-ir-peephole" => flags.disable_ir_peephole = flag.switch()?,
            "disable-nvptx-load-store-vectorizer" => {
                flags.disable_load_store_vectorizer = flag.switch()?;
            }
            "nvvm-reflect-enable" => flags.reflect_enable = flag.switch()?,
            "nvvm-reflect-add" => {
                let pair = flag.text()?;
                let parsed = pair.split_once('=').and_then(|(k, v)| Some((k, v.parse().ok()?)));
                let (key, value) = parsed.ok_or_else(|| flag.bad_value(&pair, "NAME=NUMBER"))?;
                flags.reflect_add.push((key.to_owned(), value));
            }
            "start-before" => flags.start_before = Some(flag.text()?),
            "stop-before" => flags.stop_before = Some(flag.text()?),
            "print-after" => flags.print_after.extend(flag.text()?.split(',').map(String::from)),
            "print-after-all" => flags.print_after_all = flag.switch()?,
            "time-passes" => flags.time_passes = flag.switch()?,
            name => return Err(Error::invalid(format!("unknown option `-{name}`"))),
        }
        Ok(())
    }
}

/// One flag, and where its value may be.
struct Flag<'a> {
    name: &'a str,
    attached: Option<&'a str>,
    following: &'a mut dyn Iterator<Item = String>,
}

impl Flag<'_> {
    fn text(&mut self) -> Result<String> {
        let value = self.attached.map(String::from).or_else(|| self.following.next());
        value.ok_or_else(|| Error::invalid(format!("option `-{}` needs a value", self.name)))
    }

    fn number(&mut self) -> Result<u32> {
        let text = self.text()?;
        text.parse().map_err(|_| self.bad_value(&text, "a number"))
    }

    fn switch(&self) -> Result<bool> {
        match self.attached {
            None | Some("1" | "true" | "True" | "TRUE") => Ok(true),
            Some("0" | "false" | "False" | "FALSE") => Ok(false),
            Some(other) => Err(self.bad_value(other, "true or false")),
        }
    }

    fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let chosen = choices.iter().find(|(name, _)| *name == text);
        chosen.map(|&(_, value)| value).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            self.bad_value(&text, &names.join(" or "))
        })
    }

    fn one_of<'n>(&mut self, names: &[&'n str]) -> Result<&'n str> {
        self.choice(&names.iter().map(|&name| (name, name)).collect::<Vec<_>>())
    }

    fn bad_value(&self, value: &str, expected: &str) -> Error {
        Error::invalid(format!("option `-{}` takes {expected}, not `{value}`", self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Options> {
        Options::from_flags(line.split_whitespace())
    }

    #[test]
    fn every_spelling_of_llc_means_the_same() {
        let options = parse("-O0 -mcpu=sm_80 -mattr=+ptx78 -asm-verbose=false").unwrap();
        assert_eq!(options, parse("--mattr +ptx78 --mcpu sm_80 -O=0 --asm-verbose=0").unwrap());
        let target = Target::from_cpu_and_features("sm_80", "+ptx78").unwrap();
        let built = Options::new(target).with_opt_level(OptLevel::O0).with_asm_verbose(false);
        assert_eq!(options, built);
    }

    #[test]
    fn a_switch_does_not_take_the_next_argument() {
        let (options, rest) = Options::from_arguments(["-nvptx-short-ptr", "a.ll", "-"]).unwrap();
        assert!(options.target().short_pointers());
        assert_eq!(rest, ["a.ll", "-"]);
    }

    #[test]
    fn mistakes_are_named() {
        let message = |line| parse(line).unwrap_err().to_string();
        assert_eq!(message("-fast"), "unknown option `-fast`");
        assert_eq!(message("-mcpu"), "option `-mcpu` needs a value");
        assert_eq!(message("-O7"), "option `-O` takes 0 or 1 or 2 or 3, not `7`");
        assert_eq!(message("a.ll"), "`a.ll` is not an option");
    }
}
