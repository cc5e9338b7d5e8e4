// A section through a wall, 1 m high: 0.2 m of brick behind 0.1 m of mineral wool.
Point(1) = {0, 0, 0}; Point(2) = {0.2, 0, 0}; Point(3) = {0.3, 0, 0};
Point(4) = {0, 1, 0}; Point(5) = {0.2, 1, 0}; Point(6) = {0.3, 1, 0};
Line(1) = {1, 2}; Line(2) = {2, 3}; Line(3) = {4, 5}; Line(4) = {5, 6};
Line(5) = {1, 4}; Line(6) = {2, 5}; Line(7) = {3, 6};
Curve Loop(1) = {1, 6, -3, -5}; Plane Surface(1) = {1};
Curve Loop(2) = {2, 7, -4, -6}; Plane Surface(2) = {2};
Transfinite Curve{1:4} = 3; Transfinite Curve{5:7} = 5;
Transfinite Surface{1, 2}; Recombine Surface{1, 2};

Physical Surface("brick") = {1};
Physical Surface("wool") = {2};
Physical Curve("inside") = {5};
Physical Curve("outside") = {7};
