//! The adapter, and the commands that wait to be submitted together.

use crate::bands::{Bands, FEWEST_ROWS, Slice, stretches};
use std::error::Error;
use std::sync::{Arc, Mutex, OnceLock};
use wgpu::util::DeviceExt;
use wgpu::{BindingResource, Buffer, BufferBinding, BufferSize, BufferUsages};

/// A submission ends after so many commands, words of arguments or multiplications. The last take a tenth of a second on
/// an integrated GPU, and a display driver's watchdog allows two seconds.
const MOST_COMMANDS: usize = 512;
const MOST_WORDS: usize = 1 << 21;
const MOST_WORK: usize = 1 << 33;

/// After its arguments, a shader has so many bindings to read, and then as many more to change.
const READ: usize = 3;
const CHANGED: usize = 4;

#[derive(Clone, Copy)]
pub enum Shader {
    Product,
    Sites,
    Weigh,
    Fetch,
    Tally,
    Step,
}

const SOURCES: [&str; 6] = [
    include_str!("shaders/product.wgsl"),
    include_str!("shaders/sites.wgsl"),
    include_str!("shaders/weigh.wgsl"),
    include_str!("shaders/fetch.wgsl"),
    include_str!("shaders/tally.wgsl"),
    include_str!("shaders/step.wgsl"),
];

pub struct Dispatch {
    pub shader: Shader,
    pub read: Vec<Slice>,
    pub changed: Vec<Slice>,
    pub groups: [usize; 2],
    /// Roughly, the multiplications.
    pub work: usize,
}

enum Command {
    /// With the place and the length of its arguments, in bytes.
    Dispatch(Dispatch, [u64; 2]),
    Clear(Buffer),
    Copy(Buffer, Buffer),
}

#[derive(Default)]
struct Waiting {
    commands: Vec<Command>,
    words: Vec<u32>,
    work: usize,
    running: Option<wgpu::SubmissionIndex>,
}

pub struct Queue {
    pub name: String,
    /// The first thing that went wrong.
    pub fault: Arc<OnceLock<String>>,
    device: wgpu::Device,
    queue: wgpu::Queue,
    most_bytes: usize,
    layout: wgpu::BindGroupLayout,
    pipelines: [OnceLock<wgpu::ComputePipeline>; SOURCES.len()],
    /// One for each binding that a dispatch leaves out.
    spares: Vec<Buffer>,
    waiting: Mutex<Waiting>,
}

fn buffer(device: &wgpu::Device, size: u64, usage: BufferUsages) -> Buffer {
    device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
}

impl Queue {
    pub fn open(most_bytes: u64) -> Result<Queue, Box<dyn Error>> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty().with_env(),
            ..wgpu::InstanceDescriptor::new_without_display_handle_from_env()
        });
        let wish = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::from_env().unwrap_or(wgpu::PowerPreference::HighPerformance),
            ..Default::default()
        };
        let adapter = pollster::block_on(instance.request_adapter(&wish))?;
        let limits = adapter.limits();
        let most_bytes =
            most_bytes.min(limits.max_storage_buffer_binding_size).min(limits.max_buffer_size).min(1 << 30);
        let wish = wgpu::DeviceDescriptor { required_limits: limits, ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&wish))?;

        let fault = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (Arc::clone(&fault), Arc::clone(&fault));
        device.on_uncaptured_error(Arc::new(move |error| drop(on_error.set(error.to_string()))));
        device.set_device_lost_callback(move |_, message| drop(on_loss.set(message)));
        let entry = |binding: usize| wgpu::BindGroupLayoutEntry {
            binding: binding as u32,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage { read_only: binding <= READ },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        };
        let entries = Vec::from_iter((0..=READ + CHANGED).map(entry));
        Ok(Queue {
            name: adapter.get_info().name,
            layout: device
                .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries }),
            spares: (0..READ + CHANGED).map(|_| buffer(&device, 4, BufferUsages::STORAGE)).collect(),
            most_bytes: most_bytes as usize,
            pipelines: Default::default(),
            waiting: Mutex::default(),
            fault,
            device,
            queue,
        })
    }

    fn pipeline(&self, shader: Shader) -> &wgpu::ComputePipeline {
        self.pipelines[shader as usize].get_or_init(|| {
            let source = [include_str!("shaders/common.wgsl"), SOURCES[shader as usize]].concat();
            let module = wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(source.into()) };
            let layout =
                wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&self.layout)], ..Default::default() };
            self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: Some(&self.device.create_pipeline_layout(&layout)),
                module: &self.device.create_shader_module(module),
                entry_point: Some("main"),
                compilation_options: Default::default(),
                cache: None,
            })
        })
    }

    pub fn zeros(&self, rows: usize, width: usize) -> Bands {
        let height = 1 << (self.most_bytes / (4 * width.max(1))).max(FEWEST_ROWS).ilog2();
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let sizes = stretches(rows, height).map(|band| (4 * width * band.len()) as u64).filter(|&size| size > 0);
        Bands { height, buffers: sizes.map(|size| buffer(&self.device, size, usage)).collect() }
    }

    fn with_waiting(&self, change: impl FnOnce(&mut Waiting) -> bool) {
        let mut waiting = self.waiting.lock().expect("nothing panics with the lock held");
        let at_once = change(&mut waiting);
        if at_once
            || waiting.commands.len() >= MOST_COMMANDS
            || waiting.words.len() >= MOST_WORDS
            || waiting.work >= MOST_WORK
        {
            self.submit(&mut waiting);
        }
    }

    pub fn dispatch(&self, dispatch: Dispatch, arguments: &[u32]) {
        self.with_waiting(|Waiting { commands, words, work, .. }| {
            // One word more than the arguments, since a shader's array of them may not be empty.
            let place = [words.len(), arguments.len() + 1];
            words.extend(arguments);
            words.resize((words.len() + 1).next_multiple_of(64), 0);
            *work += dispatch.work;
            commands.push(Command::Dispatch(dispatch, place.map(|words| 4 * words as u64)));
            false
        });
    }

    pub fn clear(&self, bands: &Bands) {
        self.with_waiting(|waiting| {
            waiting.commands.extend(bands.buffers.iter().cloned().map(Command::Clear));
            false
        });
    }

    pub fn write(&self, bands: &Bands, words: &[u32]) {
        self.with_waiting(|waiting| !waiting.commands.is_empty());
        let mut rest: &[u8] = bytemuck::cast_slice(words);
        for band in &bands.buffers {
            self.queue.write_buffer(
                band,
                0,
                rest.split_off(..band.size() as usize).expect("a matrix is written whole"),
            );
        }
    }

    /// Queues copies of the bands that the host can read.
    pub fn copy_out(&self, bands: &Bands) -> Vec<Buffer> {
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let copies = Vec::from_iter(bands.buffers.iter().map(|band| buffer(&self.device, band.size(), usage)));
        self.with_waiting(|waiting| {
            waiting
                .commands
                .extend(bands.buffers.iter().zip(&copies).map(|(from, to)| Command::Copy(from.clone(), to.clone())));
            false
        });
        copies
    }

    /// Waits for those copies. After a fault they are zeros.
    pub fn collect(&self, copies: &[Buffer]) -> Vec<u32> {
        self.with_waiting(|waiting| !waiting.commands.is_empty());
        copies.iter().for_each(|copy| copy.map_async(wgpu::MapMode::Read, .., drop));
        self.wait(None);
        let mut words = Vec::new();
        for copy in copies {
            match copy.get_mapped_range(..) {
                Ok(bytes) => words.extend_from_slice(bytemuck::cast_slice(&bytes)),
                Err(error) => {
                    self.fault.get_or_init(|| error.to_string());
                    words.resize(words.len() + copy.size() as usize / 4, 0);
                }
            }
        }
        words
    }

    /// For one submission, or else for all.
    fn wait(&self, submission_index: Option<wgpu::SubmissionIndex>) {
        if let Err(error) = self.device.poll(wgpu::PollType::Wait { submission_index, timeout: None }) {
            self.fault.get_or_init(|| error.to_string());
        }
    }

    fn bind(&self, Dispatch { read, changed, .. }: &Dispatch, arguments: BufferBinding) -> wgpu::BindGroup {
        let slices = (0..READ).map(|k| read.get(k)).chain((0..CHANGED).map(|k| changed.get(k)));
        let bindings = slices.zip(&self.spares).map(|(slice, spare)| match slice {
            Some(Some((buffer, bytes))) => {
                BufferBinding { buffer, offset: bytes.start, size: BufferSize::new(bytes.end - bytes.start) }
            }
            _ => spare.as_entire_buffer_binding(),
        });
        let entry = |(binding, bound)| wgpu::BindGroupEntry { binding, resource: BindingResource::Buffer(bound) };
        let entries = Vec::from_iter((0..).zip([arguments].into_iter().chain(bindings)).map(entry));
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.layout,
            entries: &entries,
        })
    }

    fn submit(&self, waiting: &mut Waiting) {
        let Waiting { commands, words, running, .. } = std::mem::take(waiting);
        if self.fault.get().is_some() {
            return;
        }
        let contents = bytemuck::cast_slice(&words);
        let arguments = self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents,
            usage: BufferUsages::STORAGE,
        });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        for run in commands.chunk_by(|a, b| matches!([a, b], [Command::Dispatch(..), Command::Dispatch(..)])) {
            match &run[0] {
                Command::Clear(band) => encoder.clear_buffer(band, 0, None),
                Command::Copy(from, to) => encoder.copy_buffer_to_buffer(from, 0, to, 0, None),
                Command::Dispatch(..) => {
                    let mut pass = encoder.begin_compute_pass(&Default::default());
                    for command in run {
                        let Command::Dispatch(dispatch, [offset, size]) = command else { continue };
                        let own = BufferBinding { buffer: &arguments, offset: *offset, size: BufferSize::new(*size) };
                        pass.set_pipeline(self.pipeline(dispatch.shader));
                        pass.set_bind_group(0, &self.bind(dispatch, own), &[]);
                        pass.dispatch_workgroups(dispatch.groups[0] as u32, dispatch.groups[1] as u32, 1);
                    }
                }
            }
        }
        waiting.running = self.queue.submit([encoder.finish()]);
        // The host stays one submission ahead, so that the device is never idle and an interruption is never late.
        running.into_iter().for_each(|before| self.wait(Some(before)));
    }
}
