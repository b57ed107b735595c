//! Turns commands into wgpu's command buffers.

use crate::shader::Shader;
use std::collections::HashMap;
use wgpu::util::DeviceExt;
use wgpu::{Buffer, BufferUsages};

/// The most bindings of a shader, apart from the data.
const BINDINGS: usize = 8;
/// The size of the largest job. Every interface allows this much.
pub const JOB_BYTES: usize = 128;
/// No buffer is smaller than the largest cell of a matrix, so that any can stand in for a matrix that a shader does not use.
pub const FEWEST_BYTES: usize = 64;

/// A shader's buffers. Where one is missing it reads the data, or gets a spare one to change.
pub type Bindings = [Option<Buffer>; BINDINGS];

#[expect(clippy::large_enum_variant, reason = "nearly every command is a dispatch")]
pub enum Command {
    Dispatch { shader: Shader, bindings: Bindings, groups: [u32; 3], job: [u8; JOB_BYTES] },
    Clear(Buffer),
    Copy(Buffer, Buffer),
}

pub struct Encoder {
    device: wgpu::Device,
    pipelines: HashMap<Shader, wgpu::ComputePipeline>,
    layouts: HashMap<[usize; 2], wgpu::BindGroupLayout>,
    spares: [Buffer; BINDINGS],
}

pub fn buffer(device: &wgpu::Device, bytes: usize, usage: BufferUsages) -> Buffer {
    device.create_buffer(&wgpu::BufferDescriptor { label: None, size: bytes as u64, usage, mapped_at_creation: false })
}

impl Encoder {
    pub fn new(device: &wgpu::Device) -> Encoder {
        let spares = std::array::from_fn(|_| buffer(device, FEWEST_BYTES, BufferUsages::STORAGE));
        Encoder { device: device.clone(), pipelines: HashMap::new(), layouts: HashMap::new(), spares }
    }

    fn layout(&self, [read, changed]: [usize; 2]) -> wgpu::BindGroupLayout {
        let entry = |binding: usize| wgpu::BindGroupLayoutEntry {
            binding: binding as u32,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage { read_only: binding <= read },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        };
        let entries = Vec::from_iter((0..=read + changed).map(entry));
        self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
    }

    fn pipeline(&self, shader: Shader, layout: &wgpu::BindGroupLayout) -> wgpu::ComputePipeline {
        let module =
            wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(shader.source().into()) };
        // Counters that bound every loop would keep the driver from unrolling any.
        let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..wgpu::ShaderRuntimeChecks::checked() };
        // SAFETY: every loop in the shaders counts up to a size of the job or to a constant, so it ends.
        let module = unsafe { self.device.create_shader_module_trusted(module, checks) };
        let layout = wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(layout)],
            immediate_size: JOB_BYTES as u32,
        };
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&self.device.create_pipeline_layout(&layout)),
            module: &module,
            entry_point: Some(shader.entry_point()),
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        })
    }

    /// Compiles a shader when it is first used.
    fn prepare(&mut self, shader: Shader) {
        if !self.pipelines.contains_key(&shader) {
            let layout = self.layouts.remove(&shader.bindings()).unwrap_or_else(|| self.layout(shader.bindings()));
            self.pipelines.insert(shader, self.pipeline(shader, &layout));
            self.layouts.insert(shader.bindings(), layout);
        }
    }

    fn bind(&self, shader: Shader, data: &Buffer, own: &Bindings) -> wgpu::BindGroup {
        let [read, changed] = shader.bindings();
        let buffers =
            (0..read + changed).map(|k| own[k].as_ref().unwrap_or(if k < read { data } else { &self.spares[k] }));
        let entry = |(binding, buffer)| wgpu::BindGroupEntry { binding, resource: Buffer::as_entire_binding(buffer) };
        let entries = Vec::from_iter((0..).zip([data].into_iter().chain(buffers)).map(entry));
        let layout = &self.layouts[&shader.bindings()];
        self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
    }

    /// `data` are the words that the commands' jobs point to.
    pub fn encode(&mut self, commands: &[Command], data: &[u32]) -> wgpu::CommandBuffer {
        let contents = bytemuck::cast_slice(data);
        let data = wgpu::util::BufferInitDescriptor { label: None, contents, usage: BufferUsages::STORAGE };
        let data = self.device.create_buffer_init(&data);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        #[expect(clippy::mutable_key_type, reason = "a buffer is hashed by its identity")]
        let mut groups = HashMap::new();
        for run in commands.chunk_by(|a, b| matches!([a, b], [Command::Dispatch { .. }, Command::Dispatch { .. }])) {
            match &run[0] {
                Command::Clear(buffer) => encoder.clear_buffer(buffer, 0, None),
                Command::Copy(from, to) => encoder.copy_buffer_to_buffer(from, 0, to, 0, None),
                Command::Dispatch { .. } => {
                    let mut pass = encoder.begin_compute_pass(&Default::default());
                    for command in run {
                        let Command::Dispatch { shader, bindings, groups: [x, y, z], job } = command else { continue };
                        self.prepare(*shader);
                        pass.set_pipeline(&self.pipelines[shader]);
                        let bind = || self.bind(*shader, &data, bindings);
                        pass.set_bind_group(0, &*groups.entry((shader.bindings(), bindings)).or_insert_with(bind), &[]);
                        pass.set_immediates(0, job);
                        pass.dispatch_workgroups(*x, *y, *z);
                    }
                }
            }
        }
        encoder.finish()
    }
}
