//! Matches function types against the signatures of intrinsics.

use super::{Intrinsic, NvvmParam, NvvmType};
use crate::ir::{Context, Few, Type, TypeId};

/// The types that an intrinsic allows in one place.
#[derive(Clone, Copy, Debug)]
enum Pattern {
    Nvvm(NvvmType),
    AnyVector,
    Any,
    /// `i1` in the shape of an overloaded type.
    MaskOf(usize),
    ElementOf(usize),
    HalfOf(usize),
    /// An overloaded vector of pointers as long as another overloaded type.
    PointersFor(usize),
}

#[derive(Clone, Copy, Debug)]
pub(in crate::ir) struct Place {
    pattern: Pattern,
    pub(in crate::ir) is_immediate: bool,
}

/// The results and the parameters of an intrinsic.
pub(in crate::ir) struct Signature {
    results: Few<Place>,
    pub(in crate::ir) params: Few<Place>,
}

impl Place {
    fn of_nvvm(param: &NvvmParam) -> Self {
        Self { pattern: Pattern::Nvvm(param.ty()), is_immediate: param.is_immediate() }
    }

    /// See [`super::generic`] for the notation.
    fn of_word(word: &str) -> Self {
        let stem = word.strip_suffix('!').unwrap_or(word);
        let (letters, digits) =
            stem.split_at(stem.bytes().take_while(u8::is_ascii_alphabetic).count());
        let number = digits.parse().unwrap_or(0);
        let pattern = match letters {
            "V" => Pattern::AnyVector,
            "A" => Pattern::Any,
            "b" => Pattern::MaskOf(number as usize),
            "e" => Pattern::ElementOf(number as usize),
            "h" => Pattern::HalfOf(number as usize),
            "p" => Pattern::PointersFor(number as usize),
            _ => Pattern::Nvvm(match letters {
                "I" => NvvmType::AnyInt,
                "F" => NvvmType::AnyFloat,
                "P" => NvvmType::AnyPtr,
                "i" => NvvmType::Int(number),
                "double" => NvvmType::Double,
                "ptr" => NvvmType::Ptr(0),
                "metadata" => NvvmType::Metadata,
                _ => NvvmType::Same(number),
            }),
        };
        Self { pattern, is_immediate: word.ends_with('!') }
    }

    fn is_overloaded(self) -> bool {
        match self.pattern {
            Pattern::Nvvm(ty) => {
                matches!(ty, NvvmType::AnyInt | NvvmType::AnyFloat | NvvmType::AnyPtr)
            }
            Pattern::MaskOf(_) | Pattern::ElementOf(_) | Pattern::HalfOf(_) => false,
            _ => true,
        }
    }

    fn allows(self, cx: &Context, ty: TypeId, overloads: &[TypeId]) -> bool {
        let has_shape_of = |index: usize| cx.vector_len(ty) == cx.vector_len(overloads[index]);
        match self.pattern {
            Pattern::Nvvm(pattern) => matches_nvvm(cx, pattern, ty, overloads),
            Pattern::AnyVector => cx.is_vector(ty),
            Pattern::Any => true,
            Pattern::MaskOf(index) => cx.scalar_type(ty) == TypeId::I1 && has_shape_of(index),
            Pattern::ElementOf(index) => ty == cx.scalar_type(overloads[index]),
            Pattern::HalfOf(index) => {
                cx.scalar_type(ty) == cx.scalar_type(overloads[index])
                    && cx.vector_len(ty).map(|len| 2 * len) == cx.vector_len(overloads[index])
            }
            Pattern::PointersFor(index) => cx.address_space(ty).is_some() && has_shape_of(index),
        }
    }
}

fn matches_nvvm(cx: &Context, pattern: NvvmType, ty: TypeId, overloads: &[TypeId]) -> bool {
    match pattern {
        NvvmType::Int(bits) => cx[ty] == Type::Int(bits),
        NvvmType::Half => ty == TypeId::HALF,
        NvvmType::BFloat => ty == TypeId::BFLOAT,
        NvvmType::Float => ty == TypeId::FLOAT,
        NvvmType::Double => ty == TypeId::DOUBLE,
        NvvmType::Metadata => ty == TypeId::METADATA,
        NvvmType::Ptr(space) => cx[ty] == Type::Ptr(space),
        NvvmType::Vector(len, &element) => {
            cx.vector_len(ty) == Some(len)
                && matches_nvvm(cx, element, cx.scalar_type(ty), overloads)
        }
        NvvmType::AnyInt => cx.is_int(cx.scalar_type(ty)),
        NvvmType::AnyFloat => cx.is_float(cx.scalar_type(ty)),
        NvvmType::AnyPtr => cx.is_ptr(ty),
        NvvmType::Same(index) => overloads.get(index as usize) == Some(&ty),
    }
}

impl Signature {
    pub(in crate::ir) fn of(intrinsic: Intrinsic) -> Self {
        let (mut results, mut params) = (Few::new(), Few::new());
        if let Intrinsic::Nvvm(nvvm) = intrinsic {
            nvvm.results().iter().for_each(|result| results.push(Place::of_nvvm(result)));
            nvvm.params().iter().for_each(|param| params.push(Place::of_nvvm(param)));
        } else {
            let (before, after) = intrinsic.describe().0.split_once(':').unwrap_or_default();
            results.extend(before.split_ascii_whitespace().map(Place::of_word));
            params.extend(after.split_ascii_whitespace().map(Place::of_word));
        }
        Self { results, params }
    }

    /// The result of a call with arguments of these types, if they settle it.
    pub(in crate::ir) fn result_type(&self, cx: &mut Context, args: &[TypeId]) -> Option<TypeId> {
        let mut overloads =
            Few::from_elem(None, self.results.iter().filter(|place| place.is_overloaded()).count());
        for (place, &ty) in self.params.iter().zip(args) {
            if place.is_overloaded() {
                overloads.push(Some(ty));
            } else if let Pattern::Nvvm(NvvmType::Same(index)) = place.pattern
                && let Some(overload) = overloads.get_mut(index as usize)
            {
                overload.get_or_insert(ty);
            }
        }
        let overload = |index: usize| overloads.get(index).copied().flatten();
        let (mut open, mut results) = ((0..).map(overload), Few::new());
        for place in &self.results {
            results.push(match place.pattern {
                _ if place.is_overloaded() => open.next()??,
                Pattern::Nvvm(NvvmType::Same(index)) => overload(index as usize)?,
                Pattern::Nvvm(ty) => cx.nvvm_type(ty)?,
                Pattern::MaskOf(index) => cx.with_scalar_type(overload(index)?, TypeId::I1),
                Pattern::ElementOf(index) => cx.scalar_type(overload(index)?),
                _ => return None,
            });
        }
        Some(cx.tuple_type(&results))
    }

    /// The overloaded types of a function type, or `None` if it does not fit.
    pub(in crate::ir) fn overloads(&self, cx: &Context, function: TypeId) -> Option<Few<TypeId>> {
        let (ret, params) = ([cx.return_type(function)], cx.param_types(function));
        let results = match self.results.len() {
            0 if ret[0] == TypeId::VOID => &[],
            0 | 1 => &ret[..],
            _ => cx.fields(ret[0]),
        };
        if results.len() != self.results.len()
            || params.len() != self.params.len()
            || cx.is_variadic(function)
        {
            return None;
        }
        let mut pairs = self.results.iter().zip(results).chain(self.params.iter().zip(params));
        let mut overloads = Few::new();
        pairs
            .clone()
            .filter(|pair| pair.0.is_overloaded())
            .for_each(|pair| overloads.push(*pair.1));
        pairs.all(|(place, &ty)| place.allows(cx, ty, &overloads)).then_some(overloads)
    }
}

impl Context {
    /// The type that a part of a signature stands for, unless it is overloaded.
    pub(in crate::ir) fn nvvm_type(&mut self, ty: NvvmType) -> Option<TypeId> {
        Some(match ty {
            NvvmType::Int(bits) => self.int_type(bits),
            NvvmType::Half => TypeId::HALF,
            NvvmType::BFloat => TypeId::BFLOAT,
            NvvmType::Float => TypeId::FLOAT,
            NvvmType::Double => TypeId::DOUBLE,
            NvvmType::Metadata => TypeId::METADATA,
            NvvmType::Ptr(space) => self.ptr_type(space),
            NvvmType::Vector(len, &element) => {
                let element = self.nvvm_type(element)?;
                self.vector_type(element, len)
            }
            NvvmType::AnyInt | NvvmType::AnyFloat | NvvmType::AnyPtr | NvvmType::Same(_) => {
                return None;
            }
        })
    }

    /// What a call returns to give these results: nothing, the one, or a struct of them.
    pub(in crate::ir) fn tuple_type(&mut self, results: &[TypeId]) -> TypeId {
        match *results {
            [] => TypeId::VOID,
            [only] => only,
            _ => self.struct_type(results, false),
        }
    }
}
