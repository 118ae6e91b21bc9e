//! Deliberate mistakes in a call that its parameters cannot express, such as a null pointer.

use super::{Function, MemoryOp, Op};
use crate::Undefined;
use crate::checks::{Checks, Stop};
use crate::rules::Rule;

keywords! {
    /// A mistake that the player makes on purpose when it passes node parameters.
    #[non_exhaustive]
    pub enum Flaw {
        /// A null kernel or host function.
        NullFunction = "null-function",
        /// A null destination, event or conditional handle.
        NullOperand = "null-operand",
        /// A null context for a copy, memset or conditional.
        NullContext = "null-context",
        /// Kernel arguments in neither form.
        NoArguments = "no-arguments",
        /// Kernel arguments in both forms.
        BothArguments = "both-arguments",
        /// A set bit in the reserved words before the union of the generic call.
        ReservedHead = "reserved-head",
        /// A set bit in the unused end of that union.
        ReservedUnion = "reserved-union",
        /// A set bit in the reserved word after it.
        ReservedTail = "reserved-tail",
        /// A set bit in the reserved word of a copy.
        ReservedField = "reserved-field",
        /// A flag on a copy, or on each write of a batch.
        Flags = "flags",
        /// A node type, or kind of conditional, that does not exist.
        UnknownType = "unknown-type",
    }
}

impl Flaw {
    /// Whether only the generic call can make this mistake with `op`.
    #[doc(hidden)]
    pub fn needs_generic_call(self, op: &Op) -> bool {
        match self {
            Self::ReservedHead
            | Self::ReservedUnion
            | Self::ReservedTail
            | Self::ReservedField
            | Self::UnknownType => true,
            Self::Flags => matches!(op, Op::Memcpy(_)),
            _ => false,
        }
    }

    /// The rule that this flaw meets in `op`, if it can be made there.
    #[doc(hidden)]
    pub fn rule(self, op: &Op) -> Option<Rule> {
        let is_write = |op: &MemoryOp| matches!(op, MemoryOp::Write(_));
        Some(match (self, op) {
            (Self::NullFunction, Op::Kernel(_)) => Rule::KernelFunction,
            (Self::NullFunction, Op::Host(_)) => Rule::NodeNullOperand,
            (Self::NullOperand, Op::Memcpy(_) | Op::Memset(_)) => Rule::NodeNullOperand,
            (Self::NullOperand, Op::EventRecord { .. } | Op::EventWait { .. }) => {
                Rule::NodeNullOperand
            }
            (Self::NullOperand, Op::Conditional(_)) => Rule::ConditionalHandle,
            (Self::NullContext, Op::Memcpy(_) | Op::Memset(_)) => Rule::NodeNullContext,
            (Self::NullContext, Op::Conditional(_)) => Rule::ConditionalContext,
            (Self::NoArguments, Op::Kernel(kernel)) if kernel.function != Function::Nop => {
                Rule::KernelArgumentsGiven
            }
            (Self::BothArguments, Op::Kernel(kernel)) if kernel.function != Function::Nop => {
                Rule::KernelArgumentsOnce
            }
            (Self::ReservedHead | Self::ReservedUnion | Self::ReservedTail, _) => {
                Rule::NodeReservedZero
            }
            (Self::ReservedField | Self::Flags, Op::Memcpy(_)) => Rule::NodeReservedZero,
            (Self::Flags, Op::Batch(ops)) if ops.iter().any(is_write) => Rule::BatchWriteFlags,
            (Self::UnknownType, _) => Rule::NodeKnownType,
            _ => return None,
        })
    }

    /// The rules on mistakes of this kind. A call without one keeps all that `op` could break.
    pub(crate) fn check(flaw: Option<Self>, op: &Op, checks: &mut Checks) -> Result<(), Stop> {
        let Some(flaw) = flaw else {
            let possible = <Self as crate::Keyword>::ALL.iter().filter_map(|flaw| flaw.rule(op));
            return possible
                .filter(|&rule| rule != Rule::NodeNullContext)
                .try_for_each(|rule| checks.require(rule, true));
        };
        match flaw.rule(op) {
            Some(Rule::NodeNullContext) => checks.allow(Rule::NodeNullContext),
            Some(rule) => checks.require(rule, false),
            None => {
                let message = format!("this {} node cannot have the flaw `{flaw}`", op.keyword());
                Err(Undefined::ill_formed(message).into())
            }
        }
    }
}
