//! What is known of the registers and the stack on one path through x86-64 code.
//!
//! Only moves and additions are followed. Whatever else writes a register makes it unknown.

use yaxpeax_x86::long_mode::{Instruction, Opcode, Operand, RegSpec, register_class};

/// The registers of the System V calling convention, by their numbers.
const ARGUMENTS: [usize; 6] = [7, 6, 2, 1, 8, 9];
const CALLER_SAVED: [usize; 9] = [0, 1, 2, 6, 7, 8, 9, 10, 11];
const RESULT: usize = 0;
const MOST_SLOTS: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Value {
    #[default]
    Unknown,
    Number(u64),
    /// An address in the file.
    Address(u64),
    /// What the instruction at `origin` loaded or the call there returned, plus an offset.
    Computed {
        origin: u64,
        offset: i64,
    },
}

impl Value {
    fn plus(self, amount: i64) -> Self {
        match self {
            Self::Unknown => self,
            Self::Number(number) => Self::Number(number.wrapping_add_signed(amount)),
            Self::Address(address) => Self::Address(address.wrapping_add_signed(amount)),
            Self::Computed { origin, offset } => Self::Computed { origin, offset: offset.wrapping_add(amount) },
        }
    }

    /// What is left after a move of 32 bits.
    fn narrowed(self) -> Self {
        if let Self::Number(number) = self { Self::Number(number & u64::from(u32::MAX)) } else { Self::Unknown }
    }
}

/// A place on the stack: a register and a displacement.
type Slot = (RegSpec, i32);

#[derive(Clone, Default)]
pub(super) struct Registers {
    values: [Value; 16],
    slots: Vec<(Slot, Value)>,
}

impl Registers {
    pub fn arguments(&self) -> [Value; 6] {
        ARGUMENTS.map(|number| self.values[number])
    }

    pub fn return_from_call(&mut self, at: u64) {
        CALLER_SAVED.iter().for_each(|&number| self.values[number] = Value::Unknown);
        self.values[RESULT] = Value::Computed { origin: at, offset: 0 };
    }

    /// Applies an instruction that is no jump and no call. It lies at `at`, and ends at `next`.
    pub fn apply(&mut self, instruction: &Instruction, at: u64, next: u64) {
        use Opcode::*;
        let target = operand(instruction, 0);
        let source = operand(instruction, 1);
        let value = match instruction.opcode() {
            CMP | TEST | NOP => return,
            PUSH | POP => {
                self.slots.clear();
                if instruction.opcode() == PUSH {
                    return;
                }
                Value::Unknown
            }
            // These write registers besides their first operand.
            XCHG | XADD | CMPXCHG | MUL | IMUL | DIV | IDIV | CBW | CWDE | CDQE | CWD | CDQ | CQO | MOVS | STOS
            | LODS | SCAS | CMPS | CPUID | SYSCALL | LEAVE => {
                self.write(&source, Value::Unknown);
                CALLER_SAVED.iter().for_each(|&number| self.values[number] = Value::Unknown);
                Value::Unknown
            }
            MOV => self.moved(&target, &source, at),
            XOR if target == source => Value::Number(0),
            ADD => immediate(&source).map_or(Value::Unknown, |amount| self.read(&target, at).plus(amount)),
            LEA => match source {
                Operand::Disp { base, disp } if base == RegSpec::rip() => Value::Address(next).plus(disp.into()),
                Operand::Disp { base, disp } => self.read(&Operand::Register { reg: base }, at).plus(disp.into()),
                _ => Value::Unknown,
            },
            _ => Value::Unknown,
        };
        self.write(&target, value);
    }

    fn moved(&mut self, target: &Operand, source: &Operand, at: u64) -> Value {
        let value = self.read(source, at);
        // Code that is optimised for size zeroes a scratch register to store it. That is no argument.
        if target.is_memory() && value == Value::Number(0) {
            self.write(source, Value::Unknown);
        }
        value
    }

    fn read(&self, operand: &Operand, at: u64) -> Value {
        match operand {
            Operand::Register { reg } => match (reg.class(), self.values.get(usize::from(reg.num()))) {
                (register_class::Q, Some(value)) => *value,
                (register_class::D, Some(value)) => value.narrowed(),
                _ => Value::Unknown,
            },
            _ if operand.is_memory() => {
                let stored = self.slots.iter().find(|(place, _)| Some(*place) == slot(operand));
                stored.map_or(Value::Computed { origin: at, offset: 0 }, |(_, value)| *value)
            }
            _ => immediate(operand).map_or(Value::Unknown, |number| Value::Number(number.cast_unsigned())),
        }
    }

    fn write(&mut self, operand: &Operand, value: Value) {
        if let Operand::Register { reg } = operand {
            let number = usize::from(reg.num());
            let (number, value) = match reg.class() {
                register_class::Q => (number, value),
                register_class::D => (number, value.narrowed()),
                register_class::W | register_class::RB => (number, Value::Unknown),
                // Without a REX prefix, numbers 4 to 7 are the second bytes of the first four registers.
                register_class::B => (number % 4, Value::Unknown),
                _ => return,
            };
            self.values[number % 16] = value;
            self.slots.retain(|((base, _), _)| usize::from(base.num()) != number);
        } else if let Some(slot) = slot(operand) {
            self.slots.retain(|(place, _)| *place != slot);
            if value != Value::Unknown && self.slots.len() < MOST_SLOTS {
                self.slots.push((slot, value));
            }
        }
    }
}

pub(super) fn operand(instruction: &Instruction, index: u8) -> Operand {
    if index < instruction.operand_count() { instruction.operand(index) } else { Operand::Nothing }
}

pub(super) fn immediate(operand: &Operand) -> Option<i64> {
    Some(match *operand {
        Operand::ImmediateI8 { imm } => imm.into(),
        Operand::ImmediateI32 { imm } => imm.into(),
        Operand::ImmediateU32 { imm } => imm.into(),
        Operand::ImmediateI64 { imm } => imm,
        Operand::ImmediateU64 { imm } => imm.cast_signed(),
        _ => return None,
    })
}

fn slot(operand: &Operand) -> Option<Slot> {
    match *operand {
        Operand::MemDeref { base } if base == RegSpec::rsp() => Some((base, 0)),
        Operand::Disp { base, disp } if base == RegSpec::rsp() || (base == RegSpec::rbp() && disp < 0) => {
            Some((base, disp))
        }
        _ => None,
    }
}
