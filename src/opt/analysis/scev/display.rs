//! Expressions as LLVM prints them, for tests.

use super::{Kind, NoWrap, ScalarEvolution, Scev};

impl ScalarEvolution<'_> {
    pub(crate) fn show(&mut self, expr: Scev) -> String {
        self.flags(expr);
        let parts: Vec<_> = self.operands(expr).iter().map(|&part| self.show(part)).collect();
        let cast = |name| {
            format!(
                "({name} i{} {} to i{})",
                self.bits(self.first(expr)),
                parts[0],
                self.bits(expr)
            )
        };
        let flags = match self.nodes[expr].flags {
            flags if flags.contains(NoWrap::BOTH) => "<nuw><nsw>",
            flags if flags.contains(NoWrap::UNSIGNED) => "<nuw>",
            flags if flags.contains(NoWrap::SIGNED) => "<nsw>",
            NoWrap::SELF => "<nw>",
            _ => "",
        };
        match self.kind(expr) {
            Kind::Const(_) => self.as_constant(expr).map_or_else(String::new, ToString::to_string),
            Kind::Unknown(value) => {
                format!("%{}", if value.is_const() { "" } else { self.f.name(value) })
            }
            Kind::Trunc => cast("trunc"),
            Kind::ZExt => cast("zext"),
            Kind::SExt => cast("sext"),
            Kind::PtrToInt => format!("(ptrtoint ptr {} to i{})", parts[0], self.bits(expr)),
            Kind::Add => format!("({}){flags}", parts.join(" + ")),
            Kind::Mul => format!("({}){flags}", parts.join(" * ")),
            Kind::UDiv => format!("({})", parts.join(" /u ")),
            Kind::Recurrence(id) => {
                format!("{{{}}}{flags}<%{}>", parts.join(",+,"), self.f.name(self.loops.header(id)))
            }
            kind => format!("({})", parts.join(&format!(" {kind:?} ").to_lowercase())),
        }
    }
}
