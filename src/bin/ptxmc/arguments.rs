//! Splits the arguments of a command into switches, options with values, and operands.

use crate::io::{Failure, Outcome};

#[derive(Default)]
pub struct Arguments<'a> {
    options: Vec<(&'a str, &'a str)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    /// Each of `valued` takes a value, after `=` or as the next argument. `--` ends the options.
    pub fn parse(arguments: &'a [String], switches: &[&str], valued: &[&str]) -> Outcome<Self> {
        let mut parsed = Self::default();
        let mut rest = arguments.iter().map(String::as_str);
        while let Some(argument) = rest.next() {
            match argument.split_once('=') {
                _ if argument == "--" => parsed.operands.extend(&mut rest),
                _ if argument == "-" || !argument.starts_with('-') => {
                    parsed.operands.push(argument)
                }
                None if switches.contains(&argument) => parsed.options.push((argument, "")),
                None if valued.contains(&argument) => {
                    let missing = || Failure::usage(format!("`{argument}` needs a value"));
                    parsed.options.push((argument, rest.next().ok_or_else(missing)?));
                }
                Some(option) if valued.contains(&option.0) => parsed.options.push(option),
                _ => return Err(Failure::usage(format!("unknown option `{argument}`"))),
            }
        }
        Ok(parsed)
    }

    pub fn has(&self, switch: &str) -> bool {
        self.value(switch).is_some()
    }

    /// The last value of an option.
    pub fn value(&self, option: &str) -> Option<&'a str> {
        self.options.iter().rfind(|given| given.0 == option).map(|given| given.1)
    }

    /// The operands, which must be exactly `N`.
    pub fn exactly<const N: usize>(&self, what: &str) -> Outcome<[&'a str; N]> {
        self.operands[..].try_into().map_err(|_| Failure::usage(format!("expected {what}")))
    }

    /// The operands, which must be one at least.
    pub fn files(&self) -> Outcome<&[&'a str]> {
        if self.operands.is_empty() {
            Err(Failure::usage("no file given"))
        } else {
            Ok(&self.operands)
        }
    }
}
