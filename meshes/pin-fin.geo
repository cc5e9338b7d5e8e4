// A round cooling pin, 40 mm long and 6 mm across.
SetFactory("OpenCASCADE");
Cylinder(1) = {0, 0, 0, 0, 0, 40, 3};

Physical Volume("pin") = {1};
Physical Surface("air") = {1, 2};
Physical Surface("base") = {3};

Mesh.MeshSizeMin = 2.5;
Mesh.MeshSizeMax = 2.5;
Mesh.ElementOrder = 2;
