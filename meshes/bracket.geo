// An angle bracket with a fillet and two bolt holes, in metres: curved second-order tetrahedra.
SetFactory("OpenCASCADE");
Box(1) = {0, 0, 0, 0.06, 0.04, 0.05};
Box(2) = {0.008, -0.01, 0.008, 0.07, 0.06, 0.07};
Cylinder(3) = {0.04, 0.02, -0.01, 0, 0, 0.03, 0.006};
Cylinder(4) = {-0.01, 0.02, 0.033, 0.03, 0, 0, 0.006};
BooleanDifference(5) = {Volume{1}; Delete;}{Volume{2:4}; Delete;};
e = 1e-5;
crease() = Curve In BoundingBox{0.008 - e, -e, 0.008 - e, 0.008 + e, 0.04 + e, 0.008 + e};
part() = Fillet{5}{crease()}{0.008};

Physical Volume("bracket") = {part()};
Physical Surface("wall") = Surface In BoundingBox{-e, -e, -e, e, 1, 1};
Physical Surface("foot") = Surface In BoundingBox{-e, -e, -e, 1, 1, e};
Physical Surface("bolt") = Surface In BoundingBox{0.033, 0.013, -e, 0.047, 0.027, 0.009};

Mesh.MeshSizeMax = 0.007;
Mesh.MeshSizeFromCurvature = 10;
Mesh.ElementOrder = 2;
Mesh.HighOrderOptimize = 2;
