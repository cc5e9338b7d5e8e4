pub(super) fn assemble(
    _: super::MeshBuilder,
    _: &super::ReadOptions,
) -> crate::Result<super::Mesh> {
    unimplemented!()
}
