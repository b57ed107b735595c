// Ends every submission. If the driver drops one or cuts it short, the count stays behind the host's.

@group(0) @binding(1) var<storage, read_write> submissions: u32;

@compute @workgroup_size(1)
fn main() {
    submissions += 1u;
}
