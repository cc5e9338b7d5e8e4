// The square from -1 to 1 without its lower right quarter, as three cells.
Point(1) = {0, 0, 0}; Point(2) = {1, 0, 0}; Point(3) = {1, 1, 0}; Point(4) = {0, 1, 0};
Point(5) = {-1, 1, 0}; Point(6) = {-1, 0, 0}; Point(7) = {-1, -1, 0}; Point(8) = {0, -1, 0};
For i In {1:8}
  Line(i) = {i, i % 8 + 1};
EndFor
Line(9) = {1, 4}; Line(10) = {1, 6};
Curve Loop(1) = {1, 2, 3, -9}; Curve Loop(2) = {9, 4, 5, -10}; Curve Loop(3) = {10, 6, 7, 8};
Plane Surface(1) = {1}; Plane Surface(2) = {2}; Plane Surface(3) = {3};
Transfinite Curve{1:10} = 2; Transfinite Surface{1:3}; Recombine Surface{1:3};

Physical Surface("plate") = {1:3};
