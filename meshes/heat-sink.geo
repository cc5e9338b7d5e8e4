// A pin-fin heat sink on a round chip, in millimetres.
SetFactory("OpenCASCADE");
Box(1) = {-20, -15, 0, 40, 30, 3};
For i In {0:11}
  Cylinder(2 + i) = {-15 + 10*(i % 4), -10 + 10*Floor(i/4), 3, 0, 0, 20, 2.5};
EndFor
BooleanUnion(20) = {Volume{1}; Delete;}{Volume{2:13}; Delete;};

// Stamp the chip's footprint on the underside.
Disk(1000) = {10, -5, 0, 6};
BooleanFragments{Volume{20}; Delete;}{Surface{1000}; Delete;}

Physical Volume("aluminium") = Volume{:};
Physical Surface("chip") = {1000};
Physical Surface("air") = Surface In BoundingBox{-99, -99, 2.9, 99, 99, 99};

// The mesh only has to capture the shape: second-order cells follow the round pins.
Mesh.MeshSizeMax = 5;
Mesh.MeshSizeFromCurvature = 6;
Mesh.ElementOrder = 2;
Mesh.HighOrderOptimize = 2;
