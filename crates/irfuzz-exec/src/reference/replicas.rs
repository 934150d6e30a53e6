//! Puts each call to two processes of one program. They differ in all that the call must not depend on: the bytes that
//! have no known value, what is left in the registers, and the address of its memory. What they do not agree on has no
//! one right value.

use irfuzz_ir::{
    Scalar,
    interpret::{Byte, Effects, INPUT_ALIGNMENT, Lane, Machine, Nondeterministic, TargetCall, Value, Window},
};

use super::{open_lanes::is_open, wrapper::Wrapper};
use crate::{
    executable::Executable,
    process::GuestProcess,
    runtime::{Linked, Runtime},
    stop::Stop,
    tools::{Stepping, WINDOW_ADDRESS},
};

/// As in `window.ll`.
const WINDOW_SIZE: usize = 4096;
const SCRUBBED_BYTES: usize = 512;
/// For each replica. Each bit differs, and so does the class of a floating-point number.
const JUNK: [u8; 2] = [0x3c, 0xc3];
/// After this many calls, one replica answers those in which the other could not differ but for hidden state.
const PROBATION: u32 = 3;
const MOST_ROUTINES: u64 = 1000;
const UNSPECIFIED: Lane = Lane::Vague(Nondeterministic::Unspecified);

pub struct Replicas {
    pub linked: Linked,
    processes: [Option<GuestProcess>; 2],
}

/// Why a call has no answer.
pub enum NoAnswer {
    Stopped(Stop),
    /// The replicas disagree although every operand is known.
    Disagreement,
}

/// What one replica made of a call.
struct Reply {
    results: Vec<Value>,
    /// Each byte of the page before and after, from half a page before the pointer on.
    memory: Vec<(u8, u8)>,
}

impl Replicas {
    pub fn new(linked: Linked) -> Self {
        Self { linked, processes: [None, None] }
    }

    pub fn rest(&mut self) {
        self.processes = [None, None];
    }

    pub fn ask(&mut self, runtime: &Runtime, wrapper: &Wrapper, call: &TargetCall) -> Result<Effects, NoAnswer> {
        let first = self.ask_one(0, runtime, wrapper, call).map_err(NoAnswer::Stopped)?;
        let has_junk = call.arguments.first().is_some_and(|it| it.lane(0).is_nondeterministic());
        wrapper.calls.set(wrapper.calls.get() + 1);
        let second = match has_junk || call.window.is_some() || wrapper.calls.get() <= PROBATION {
            true => &self.ask_one(1, runtime, wrapper, call).map_err(NoAnswer::Stopped)?,
            false => &first,
        };
        if first.results != second.results && !has_junk {
            return Err(NoAnswer::Disagreement);
        }
        let merge = |(a, b)| merged(call, wrapper, a, b, &runtime.machine);
        let mut results: Vec<_> = first.results.iter().zip(&second.results).map(merge).collect();
        let result = if call.inst.ty.scalar().is_some() { results.remove(0) } else { Value::Members(results) };

        let mut written = Vec::new();
        for (distance, (a, b)) in (-(WINDOW_SIZE as i64) / 2..).zip(first.memory.iter().zip(&second.memory)) {
            if a.0 != a.1 || b.0 != b.1 {
                if a.1 != b.1 {
                    return Err(NoAnswer::Disagreement);
                }
                written.push((distance, Byte::Bits(a.1)));
            }
        }
        Ok(Effects { result, written })
    }

    fn ask_one(
        &mut self,
        replica: usize,
        runtime: &Runtime,
        wrapper: &Wrapper,
        call: &TargetCall,
    ) -> Result<Reply, Stop> {
        let program = Executable { runtime, linked: &self.linked };
        let machine = &runtime.machine;
        let mut process = match self.processes[replica].take() {
            Some(process) => process,
            None => program.start(Stepping::Off).map_err(|error| Stop::DidNotStart(error.to_string()))??,
        };
        let realise = |&byte: &Byte| if let Byte::Bits(bits) = byte { bits } else { JUNK[replica] };
        let address_of = |name: &str| program.address_of(name).unwrap_or_default();

        let pointer = call.window.as_ref().map_or(0, |window| place_in_page(window, replica));
        let mut page = Vec::new();
        if let Some(window) = &call.window {
            page.resize(WINDOW_SIZE, JUNK[replica]);
            page[pointer..].iter_mut().zip(&window.bytes).for_each(|(to, byte)| *to = realise(byte));
            process.poke(WINDOW_ADDRESS, &page);
        }
        let argument = |&place: &usize| match &call.arguments[place] {
            &Value::Lanes(scalar @ Scalar::Pointer(_), _) => {
                Value::single(scalar, Lane::number(WINDOW_ADDRESS + pointer as u64))
            }
            other => other.clone(),
        };
        let arguments: Vec<_> = wrapper.loaded.iter().map(argument).collect();
        let frame: Vec<_> = wrapper.frame.with_arguments(&arguments, machine).iter().map(realise).collect();
        let frame_address = address_of("irfuzz.scratch");
        if let Some(scrub) = program.address_of("irfuzz.scrub").filter(|_| replica == 1) {
            process.poke(frame_address, &[JUNK[replica]; SCRUBBED_BYTES]);
            process.call(scrub, frame_address, MOST_ROUTINES, &program)?;
        }
        process.poke(frame_address, &frame);
        process.call(address_of(wrapper.name.as_str()), frame_address, MOST_ROUTINES, &program)?;
        let bytes = process.peek(&[(frame_address, frame.len()), (WINDOW_ADDRESS, page.len())])?;
        self.processes[replica] = Some(process);

        let (frame, after) = bytes.split_at(frame.len());
        let memory = page.into_iter().zip(after.iter().copied()).skip(pointer.saturating_sub(WINDOW_SIZE / 2));
        Ok(Reply { results: wrapper.frame.results_in(frame, machine), memory: memory.collect() })
    }
}

/// The second replica's pointer has no more alignment than the real one is known to have.
fn place_in_page(&Window { offset, align, .. }: &Window, replica: usize) -> usize {
    WINDOW_SIZE / 2 + offset.rem_euclid(INPUT_ALIGNMENT as i64) as usize + replica * align.min(INPUT_ALIGNMENT) as usize
}

fn merged(call: &TargetCall, wrapper: &Wrapper, first: &Value, second: &Value, machine: &Machine) -> Value {
    let &Value::Lanes(scalar, ref lanes) = first else { return first.clone() };
    let is_flushable = |value: &Value| match value {
        Value::Lanes(Scalar::Float(kind), lanes) => lanes.iter().any(|lane| lane.is_denormal(*kind)),
        _ => false,
    };
    let may_be_flushed = !machine.has_denormals && call.arguments.iter().chain([first]).any(is_flushable);
    let lane = |(index, lane): (usize, &Lane)| match scalar {
        _ if may_be_flushed || lane != second.lane(index) => UNSPECIFIED,
        _ if is_open(call, &wrapper.loaded, scalar, index) => UNSPECIFIED,
        // LLVM may swap the operands, which changes the payload.
        Scalar::Float(kind) if lane.is_nan(kind) => Lane::Nan { is_quiet: false },
        _ => lane.clone(),
    };
    Value::Lanes(scalar, lanes.iter().enumerate().map(lane).collect())
}
