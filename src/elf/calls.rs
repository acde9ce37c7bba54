//! Follows x86-64 code from one place, to learn the constant arguments of the calls that come next.

use std::ops::ControlFlow;

use rustc_hash::FxHashSet;
use yaxpeax_x86::long_mode::{Instruction, Opcode, Operand, RegSpec};

use super::code::references_in;
use super::registers::{Registers, immediate, operand};
use super::{Code, Value};

/// How far a path is followed without a call.
const LONGEST_STRETCH: u32 = 2048;
/// How many bytes before a reference may set up other arguments of its call.
const LEAD_IN: u64 = 48;

pub struct Call {
    pub at: u64,
    /// The address of the function, or of the slot in the GOT that holds it.
    pub callee: Option<u64>,
    pub arguments: [Value; 6],
}

impl Call {
    pub fn result(&self) -> Value {
        Value::Computed { origin: self.at, offset: 0 }
    }
}

impl Code<'_> {
    /// Hands `each` the calls on every path from `start`, with a state that belongs to the path. A path
    /// ends where `each` breaks. Both ways of a branch are taken, by the first path that reaches it.
    pub fn follow<S: Clone>(
        &mut self,
        start: u64,
        state: S,
        mut each: impl FnMut(&mut Self, &Call, &mut S) -> ControlFlow<()>,
    ) {
        let mut paths = vec![(start, Registers::default(), state)];
        let mut branches = FxHashSet::default();
        while let Some((mut at, mut registers, mut state)) = paths.pop() {
            let mut stretch = 0;
            while let Some((instruction, next)) = self.decode(at)
                && stretch < LONGEST_STRETCH
            {
                stretch += 1;
                at = match (instruction.opcode(), relative_target(&instruction, next)) {
                    (Opcode::CALL, target) => {
                        let callee = target.or_else(|| slot_of_callee(&instruction, next));
                        if each(self, &Call { at, callee, arguments: registers.arguments() }, &mut state).is_break() {
                            break;
                        }
                        registers.return_from_call(at);
                        stretch = 0;
                        next
                    }
                    (Opcode::JMP, Some(target)) => target,
                    (opcode, Some(target)) if opcode.is_jcc() && branches.insert(at) => {
                        paths.push((target, registers.clone(), state.clone()));
                        next
                    }
                    (opcode, _) if leaves_the_line(opcode) => break,
                    _ => {
                        registers.apply(&instruction, at, next);
                        next
                    }
                };
            }
        }
    }

    /// The arguments of the call or the jump at an address, as far as the straight code just before it sets them.
    pub(super) fn arguments_at(&mut self, call: u64) -> [Value; 6] {
        // These start `xor %edi, %edi`, `mov $number, %esi` and `mov $number, %edi`.
        const SETTERS: [&[u8]; 3] = [&[0x31, 0xff], &[0xbe], &[0xbf]];
        let first = call.saturating_sub(LEAD_IN).max(self.range.start);
        let Some(before) = self.memory.region(first..call) else { return Default::default() };
        let mut starts: Vec<u64> = references_in(&before, before.bytes.len()).map(|reference| reference.at).collect();
        for (offset, start) in (first..call).enumerate() {
            starts.extend(SETTERS.iter().any(|setter| before.bytes[offset..].starts_with(setter)).then_some(start));
        }
        starts.sort_unstable();
        let registers = starts.into_iter().find_map(|start| self.run_straight(start, call));
        registers.map(|registers| registers.arguments()).unwrap_or_default()
    }

    /// The registers at `end`, if straight code leads there from `start`.
    fn run_straight(&mut self, start: u64, end: u64) -> Option<Registers> {
        let mut registers = Registers::default();
        let mut at = start;
        while at < end {
            let (instruction, next) = self.decode(at).filter(|(found, _)| !leaves_the_line(found.opcode()))?;
            registers.apply(&instruction, at, next);
            at = next;
        }
        (at == end).then_some(registers)
    }

    /// The numbers that are second operands of the next instructions, wherever those jump.
    pub fn immediates(&mut self, start: u64, instructions: usize) -> Vec<i64> {
        let mut numbers = Vec::new();
        let mut at = start;
        for _ in 0..instructions {
            let Some((instruction, next)) = self.decode(at) else { break };
            numbers.extend(immediate(&operand(&instruction, 1)));
            at = next;
        }
        numbers
    }

    /// The earliest reference from which straight code leads to this one. A compiler sets up the arguments
    /// of a call in any order, and x86 code cannot be read backwards.
    pub fn lead_in(&mut self, reference: u64) -> u64 {
        let start = reference.saturating_sub(LEAD_IN).max(self.range.start);
        let Some(before) = self.memory.region(start..reference) else { return reference };
        let mut earlier = references_in(&before, before.bytes.len()).map(|earlier| earlier.at);
        earlier.find(|&start| self.run_straight(start, reference).is_some()).unwrap_or(reference)
    }
}

fn leaves_the_line(opcode: Opcode) -> bool {
    use Opcode::*;
    opcode.is_jcc() || matches!(opcode, CALL | CALLF | JMP | JMPF | RETURN | RETF | INT | UD2 | HLT)
}

fn relative_target(instruction: &Instruction, next: u64) -> Option<u64> {
    immediate(&operand(instruction, 0)).map(|distance| next.wrapping_add_signed(distance))
}

/// With `-fno-plt`, a call reads its target from the GOT.
fn slot_of_callee(instruction: &Instruction, next: u64) -> Option<u64> {
    match operand(instruction, 0) {
        Operand::Disp { base, disp } if base == RegSpec::rip() => Some(next.wrapping_add_signed(disp.into())),
        _ => None,
    }
}
