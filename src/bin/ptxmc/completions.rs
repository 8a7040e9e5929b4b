//! `ptxmc completions`, which takes the commands and their flags from their help texts.

use crate::io::{self, Failure, Outcome};
use crate::{COMMANDS, Command};

pub const COMMAND: Command = Command {
    name: "completions",
    usage: "bash|zsh|fish",
    summary: "Print a script that completes commands and flags in a shell",
    details: "\
  bash   source <(ptxmc completions bash)
  zsh    source <(ptxmc completions zsh)
  fish   ptxmc completions fish | source",
    run,
};

fn run(arguments: &[String]) -> Outcome {
    io::print(match arguments {
        [shell] if shell == "bash" => bash(),
        [shell] if shell == "zsh" => {
            format!("autoload -U +X bashcompinit && bashcompinit\n{}", bash())
        }
        [shell] if shell == "fish" => fish(),
        _ => return Err(Failure::usage("name one shell")),
    })
}

/// The flags that a command's help mentions, each up to its `=`.
fn flags(command: &Command) -> String {
    let words = [command.usage, command.details].into_iter();
    let words = words.flat_map(|text| text.split([' ', '\n', ',', '[', ']', '|']));
    let is_flag = |word: &&str| {
        word.len() > 1
            && word.starts_with('-')
            && word.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '='))
    };
    let names = words.filter_map(|word| word.split_inclusive('=').next()).filter(is_flag);
    let mut names: Vec<&str> = names.chain(["--help"]).collect();
    names.sort_unstable();
    names.dedup();
    names.join(" ")
}

fn bash() -> String {
    let names: Vec<&str> = COMMANDS.iter().map(|command| command.name).collect();
    let mut script = format!(
        "_ptxmc() {{\n  local word=${{COMP_WORDS[COMP_CWORD]}} choices=\n  \
         case $COMP_CWORD,${{COMP_WORDS[1]}},$word in\n    1,*) choices='{}' ;;\n",
        names.join(" ")
    );
    let arm =
        |command: &Command| format!("    *,{},-*) choices='{}' ;;\n", command.name, flags(command));
    script.extend(COMMANDS.iter().map(arm));
    script
        + "  esac\n  COMPREPLY=($(compgen -W \"$choices\" -- \"$word\"))\n}\n\
           complete -o default -F _ptxmc ptxmc\n"
}

fn fish() -> String {
    let lines = |command: &Command| {
        let (name, summary) = (command.name, command.summary.replace('\'', "\\'"));
        format!(
            "complete -c ptxmc -f -n __fish_use_subcommand -a {name} -d '{summary}'\n\
             complete -c ptxmc -n '__fish_seen_subcommand_from {name}' -a '{}'\n",
            flags(command)
        )
    };
    COMMANDS.iter().map(lines).collect()
}
